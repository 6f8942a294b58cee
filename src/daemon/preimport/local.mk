# What --preimport puts into a user's Python. No sanitizer's run time is there, so the library has
# flags of its own. It is linked as a program, because libtool would install it under other names.
pkglibexec_PROGRAMS += libexec/convene/preimport-getenv.so
libexec_convene_preimport_getenv_so_SOURCES = src/daemon/preimport/getenv.c
libexec_convene_preimport_getenv_so_CFLAGS = -fPIC -Wall -Wextra $(WERROR)
libexec_convene_preimport_getenv_so_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@

preimportdir = $(pkglibexecdir)/convene_preimport
dist_preimport_DATA = \
  src/daemon/preimport/convene_preimport/__init__.py \
  src/daemon/preimport/convene_preimport/hazards.py \
  src/daemon/preimport/convene_preimport/imports.py \
  src/daemon/preimport/convene_preimport/inputs.py \
  src/daemon/preimport/convene_preimport/program.py \
  src/daemon/preimport/convene_preimport/random_state.py \
  src/daemon/preimport/convene_preimport/rank.py \
  src/daemon/preimport/convene_preimport/request.py \
  src/daemon/preimport/convene_preimport/variables.py
