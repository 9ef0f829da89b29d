// Every HIP call that the emulator lacks fails by name. HIP's headers stay out of this file, as
// these weak definitions ignore their arguments.
namespace ck_emu {
int missing_call(const char* name);
}

#define CK_EMU_MISSING(name)                                                                       \
    extern "C" [[gnu::weak, gnu::visibility("default")]] int name() {                              \
        return ck_emu::missing_call(#name);                                                        \
    }
#include "declared_calls.inc"
