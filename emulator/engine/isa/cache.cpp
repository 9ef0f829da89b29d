// Scopes and cache controls, from the memory model in LLVM's AMDGPU usage guide. The emulator has
// no caches, so they matter to the wait counters and to the search for global races alone.
#include "engine/isa/cache.hpp"

#include "engine/machine/workgroup.hpp"

namespace ck_emu::engine {
namespace {

bool reaches_device(std::string_view scope) { return is_one_of(scope, "SCOPE_DEV SCOPE_SYS"); }

struct CacheControl {
    std::optional<Queue> queue;        ///< Where it takes a place in the count.
    bool inner = false, outer = false; ///< The caches that it invalidates, as in Knowledge.
    bool writes_back = false;
};

std::optional<CacheControl> parse_cache_control(Text& text) {
    const std::string& name = text.mnemonic;
    if (name == "buffer_gl0_inv") return CacheControl{{}, true, false};
    if (name == "buffer_gl1_inv") return CacheControl{{}, false, true};
    if (name == "buffer_invl2") return CacheControl{Queue::memory};
    if (is_one_of(name, "buffer_wbinvl1 buffer_wbinvl1_vol"))
        return CacheControl{Queue::memory, true, true};
    if (is_one_of(name, "buffer_inv buffer_wbl2")) {
        const bool workgroup = text.take_flag("sc0"), device = text.take_flag("sc1");
        if (name == "buffer_wbl2") return CacheControl{Queue::memory, false, false, device};
        return CacheControl{Queue::memory, workgroup || device, device};
    }
    if (!is_one_of(name, "global_inv global_wb global_wbinv")) return std::nullopt;
    // These act on the caches whose scope is smaller than theirs.
    const std::string_view scope = text.take("scope").value_or("SCOPE_CU");
    const bool invalidates = name != "global_wb";
    return CacheControl{name == "global_inv" ? Queue::memory : Queue::stores,
                        invalidates && scope != "SCOPE_CU", invalidates && reaches_device(scope)};
}

} // namespace

bool take_cache_policy(Text& text, Touch touch, Traits& traits) {
    const bool is_scalar = text.mnemonic.starts_with("s_");
    const bool glc = text.take_flag("glc"), dlc = text.take_flag("dlc");
    const bool sc0 = text.take_flag("sc0"), sc1 = text.take_flag("sc1");
    const std::optional<std::string_view> scope = text.take("scope");
    const std::string_view temporal = text.take("th").value_or("");
    for (const char* hint : {"slc", "scc", "nt", "nv"}) text.take(hint);

    if (text.arch == Arch::gfx1201)
        traits.device_scope = reaches_device(scope.value_or("SCOPE_CU"));
    else if (touch == Touch::atomic)
        traits.device_scope = true; // Before gfx12, every atomic is done in the L2 or beyond.
    else if (has_several_l2_caches(text.arch))
        traits.device_scope = is_scalar ? glc : sc1;
    else if (touch == Touch::read)
        traits.device_scope = glc && (dlc || text.arch != Arch::gfx1030);
    traits.returns_old_value =
        touch == Touch::atomic && (glc || sc0 || temporal.ends_with("RETURN"));
    return glc || sc0 || sc1 || scope.has_value();
}

Decoded decode_cache_control(Text& text) {
    const std::optional<CacheControl> parsed = parse_cache_control(text);
    if (!parsed) return nullptr;
    text.take_all();
    return make_instruction(Category::vmem, [control = *parsed](Wave& wave) {
        wave.group.memory_order.invalidate(wave, control.inner, control.outer);
        if (control.writes_back) wave.group.memory_order.write_back(wave);
        if (control.queue) wave.in_flight.issue(*control.queue, nullptr);
    });
}

} // namespace ck_emu::engine
