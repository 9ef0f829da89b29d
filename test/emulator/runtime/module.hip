// A module for hipModuleLoad. It needs no header, so each build of it takes a moment.
extern "C" {

__attribute__((device)) int module_bias = 100;
// Needs a relocation.
__attribute__((device)) int* module_bias_pointer = &module_bias;

__attribute__((global)) void module_fill(int* out, int step) {
    const int lane = __builtin_amdgcn_workitem_id_x();
    out[lane] = *module_bias_pointer + step * lane;
}
}
