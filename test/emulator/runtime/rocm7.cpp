// Built twice: as a libamdhip64.so.7 that has no device, and as a program that wants one.
extern "C" int hipGetDeviceCount(int* count);

#ifdef STUB_LIBRARY
int hipGetDeviceCount(int* count) { return *count = 0; }
#else
int main() {
    int count = 0;
    return hipGetDeviceCount(&count) == 0 && count == 1 ? 0 : 1;
}
#endif
