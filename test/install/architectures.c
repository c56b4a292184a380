/* Which code the modules take to run on which GPU. */
#include "runner.h"

#include "runtime/architecture.h"

static const struct pairing {
  const char *name;
  bool (*runs_on)(const char *, const char *);
  const char *built, *gpu, *other_gpu;
} pairings[] = {
    {"a_chip_is_named_in_full", amd_code_runs_on, "gfx90a", "gfx90a", "gfx90"},
    {"plain_code_takes_any_features", amd_code_runs_on, "gfx90a", "gfx90a:sramecc+:xnack-",
     "gfx908:sramecc+:xnack-"},
    {"a_feature_must_agree", amd_code_runs_on, "gfx90a:xnack-", "gfx90a:sramecc+:xnack-",
     "gfx90a:sramecc-:xnack+"},
    {"every_feature_must_agree", amd_code_runs_on, "gfx942:sramecc+:xnack+", "gfx942",
     "gfx942:sramecc+:xnack-"},
    {"gfx9_generic_leaves_out_cdna", amd_code_runs_on, "gfx9-generic", "gfx90c", "gfx90a"},
    {"gfx9_4_generic_serves_gfx942", amd_code_runs_on, "gfx9-4-generic", "gfx942:xnack-", "gfx90a"},
    {"generic_code_has_features_too", amd_code_runs_on, "gfx9-4-generic:xnack-", "gfx950:xnack-",
     "gfx950:xnack+"},
    {"gfx10_3_generic_serves_rdna_2", amd_code_runs_on, "gfx10-3-generic", "gfx1036", "gfx1010"},
    {"gfx11_generic_serves_rdna_3", amd_code_runs_on, "gfx11-generic", "gfx1151", "gfx1201"},
    {"gfx12_generic_serves_rdna_4", amd_code_runs_on, "gfx12-generic", "gfx1201", "gfx1250"},
    {"ptx_serves_later_chips", nvidia_code_runs_on, "sm_90", "sm_120", "sm_89"},
    {"specific_ptx_serves_one_chip", nvidia_code_runs_on, "sm_90a", "sm_90", "sm_100"},
    {"family_ptx_serves_its_family", nvidia_code_runs_on, "sm_100f", "sm_103", "sm_120"},
};

TEST_EACH(row, pairings) {
  assert_true(row->runs_on(row->built, row->gpu));
  assert_false(row->runs_on(row->built, row->other_gpu));
}

static void assert_chip(const char *node, long version, const char *name) {
  const architecture chip = amd_chip_of_node(node, version);
  assert_string_equal(chip.name, name);
}

TEST(the_override_for_a_node_comes_before_the_one_for_all) {
  unsetenv("HSA_OVERRIDE_GFX_VERSION");
  assert_chip("101", 90010, "gfx90a");
  setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0", 1);
  setenv("HSA_OVERRIDE_GFX_VERSION_102", "9.0.12", 1);
  assert_chip("101", 100302, "gfx1030");
  assert_chip("102", 100302, "gfx90c");
}

int main(int argc, char **argv) {
  return test_main(argc, argv);
}
