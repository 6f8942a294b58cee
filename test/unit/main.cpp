#include <map>
#include <vector>

#include "unit.h"

namespace {

std::map<std::string, std::vector<const TTest*>>& suites() {
  static std::map<std::string, std::vector<const TTest*>> by_name;
  return by_name;
}

}  // namespace

bool convene::unit::add_test(const TTest* test) {
  std::string name = test->file;
  name.erase(0, name.rfind('/') + 1);
  suites()[name.substr(0, name.find('.'))].push_back(test);
  return true;
}

int main() {
  SRunner* runner = srunner_create(nullptr);
  for (const auto& [name, tests] : suites()) {
    TCase* group = tcase_create(name.c_str());
    tcase_set_timeout(group, 120);
    for (const TTest* test : tests) tcase_add_test(group, test);
    Suite* suite = suite_create(name.c_str());
    suite_add_tcase(suite, group);
    srunner_add_suite(runner, suite);
  }
  srunner_run_all(runner, CK_ENV);
  const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  return passed ? 0 : 1;
}
