ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -I$(srcdir)/src -I$(srcdir)/include -D_GNU_SOURCE \
  $(EVENT_CFLAGS) $(SODIUM_CFLAGS) $(FMT_CFLAGS) $(JSON_CFLAGS) $(HWLOC_CFLAGS) $(UCX_CFLAGS) \
  $(DW_CFLAGS)
AM_CXXFLAGS = $(language_flags) $(pch_flags)
language_flags = -std=c++20 -pthread -fPIC -fvisibility=hidden -ffunction-sections \
  -fdata-sections -Wall -Wextra -Wshadow -Wno-missing-field-initializers $(WERROR) $(SANITIZE)
AM_CFLAGS = -pthread -Wall -Wextra $(WERROR) $(SANITIZE)
AM_LDFLAGS = -pthread -Wl,--gc-sections -Wl,--as-needed

# Each part adds to these. Programs are built in bin/ and libexec/convene/, as they are installed,
# because they find each other by relative path.
bin_PROGRAMS =
pkglibexec_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LIBRARIES =
pkginclude_HEADERS =
dist_doc_DATA = README.md CHANGELOG.md
examplesdir = $(docdir)/examples
dist_examples_DATA = examples/mpi_pi.c
EXTRA_DIST = LICENSE autogen.sh .ci .clang-format .clang-tidy .dockerignore .flake8
CLEANFILES =
TESTS =
noinst_PROGRAMS =
unit_test_sources =
unit_test_objects =

# Each folder of src/ is compiled as one unit, merged/FOLDER.cpp, which includes all of its files but
# main.cpp. The standard headers and templates are most of a small file's cost, and this pays for
# them once. So a new file needs no entry here, but its private names must be unique in its folder.
merged/%.cpp: $(srcdir)/src/%/.
	$(AM_V_at)$(MKDIR_P) $(@D) && printf '#include "$*/%s"\n' \
	  $(filter-out main.cpp,$(notdir $(sort $(wildcard $</*.cpp)))) >$@
.PRECIOUS: merged/%.cpp
distclean-local:
	rm -rf merged

# $(relative_path)FROM TO prints the way from one directory of the installation to another.
relative_path = realpath -ms --relative-to=

if PCH
pch_flags = -include precompiled.h -fpch-preprocess
BUILT_SOURCES = precompiled.h.gch
CLEANFILES += precompiled.h precompiled.h.gch
precompiled.h.gch: src/precompiled.h
	$(AM_V_GEN)cp -f $(srcdir)/src/precompiled.h precompiled.h && $(CXX) $(DEFS) $(AM_CPPFLAGS) \
	  $(CPPFLAGS) $(language_flags) $(CXXFLAGS) -x c++-header -c precompiled.h -o $@
endif

include src/common/local.mk
include src/daemon/local.mk
include src/daemon/front/pmix/local.mk
include src/daemon/inspect/local.mk
include src/daemon/preimport/local.mk
include src/daemon/ship/local.mk
include src/daemon/rendezvous/local.mk
include src/daemon/topo/local.mk
include src/watch/local.mk
include src/client/lib/local.mk
include src/client/display/local.mk
include src/client/cli/local.mk
include src/client/recorder/local.mk
include src/client/manual/local.mk
include src/client/fabric/local.mk
include src/client/traffic/local.mk
include contrib/local.mk
include test/local.mk

# The docs, headers, scripts and end-to-end tests are many, so they are not listed. The README, docs/
# and examples/ keep their places, so that the links between them hold.
doc_folders = docs/guides docs/reference docs/internals
install-data-local: install-manuals
	for folder in $(doc_folders); do \
	  $(MKDIR_P) '$(DESTDIR)$(docdir)'/$$folder && \
	  $(INSTALL_DATA) $(srcdir)/$$folder/*.md '$(DESTDIR)$(docdir)'/$$folder || exit; \
	done
uninstall-local: uninstall-manuals
	for page in $$(cd $(srcdir) && echo $(doc_folders:%=%/*.md)); do \
	  rm -f '$(DESTDIR)$(docdir)'/$$page; \
	done
dist-hook:
	{ cd $(srcdir) && find contrib docs examples include src test \
	    \( -name '.*' -o -name __pycache__ $(check_PROGRAMS:%=-o -path %) \) -prune -o -type f \
	    ! -name '*.o' ! -name '*.lo' ! -name '*.log' ! -name '*.trs' ! -name '*~' -print | \
	  tar -cf - -T -; } | tar -xf - -C $(distdir) --no-same-owner
