#include "attention.hpp"

int main() { return attention_is_right() ? 0 : 1; }
