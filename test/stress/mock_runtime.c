/* Stands for a vendor's runtime, which the mock module links against. */
const char *mock_runtime_version(void) {
  return "0.0.77";
}
