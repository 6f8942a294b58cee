AC_PREREQ([2.69])
AC_INIT([convene], [0.1.0])
AC_CONFIG_SRCDIR([include/convene/convene.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Line numbers are enough for a backtrace, and full debug information takes a third of the build.
: "${CXXFLAGS=-O2 -g1}"
AC_PROG_CC
AC_PROG_CXX
AC_LANG([C++])
AM_PROG_AR
LT_INIT([disable-static])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config must be installed before ./autogen.sh is run])])
PKG_PROG_PKG_CONFIG

CONVENE_CHECK_COMPILER
CONVENE_CHECK_LAYOUT

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([SODIUM], [libsodium])
AC_SUBST([SODIUM_SHARED_LIBS], [$SODIUM_LIBS])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])
PKG_CHECK_MODULES([DW], [libdw >= 0.188])
PKG_CHECK_MODULES([FMT], [fmt >= 9])
PKG_CHECK_MODULES([JSON], [nlohmann_json])
AC_CHECK_HEADER([msgpack/version_master.hpp], [],
  [AC_MSG_ERROR([MessagePack for C++ is missing (Debian: libmsgpack-cxx-dev)])])
AC_CHECK_HEADER([utf8cpp/utf8.h], [], [AC_MSG_ERROR([utfcpp is missing (Debian: libutfcpp-dev)])])

CONVENE_OPTIONAL([pmix], [PMIX], [pmix >= 4], [the PMIx server, which Open MPI needs])
CONVENE_OPTIONAL([ucx], [UCX], [ucx >= 1.13], [libconvene-fabric and 'convene fabric'])
CONVENE_OPTIONAL([check], [CHECK], [check], [the unit tests])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([pch],
  [AS_HELP_STRING([--enable-pch], [precompile the standard headers, for a quicker build with GCC])])
AM_CONDITIONAL([PCH], [test "$enable_pch" = yes])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers=LIST], [build with -fsanitize=LIST, such as address,undefined])])
AS_IF([test -n "$enable_sanitizers" && test "$enable_sanitizers" != no],
  [AC_SUBST([SANITIZE], ["-fsanitize=$enable_sanitizers -fno-sanitize-recover=all -fno-omit-frame-pointer"])])

AC_ARG_ENABLE([static-runtime],
  [AS_HELP_STRING([--disable-static-runtime],
    [load libc, libstdc++, libevent and libsodium at run time, which slows every launch])],
  [], [enable_static_runtime=yes])
AS_IF([test -n "$SANITIZE"], [enable_static_runtime=no])
AS_IF([test "$enable_static_runtime" = yes], [
  AC_SUBST([RUNTIME_LDFLAGS], ["-Wc,-static-libstdc++ -Wc,-static-libgcc"])
  CONVENE_PREFER_STATIC([EVENT], [event_core], [event_base_new])
  CONVENE_PREFER_STATIC([SODIUM], [sodium], [sodium_init])
  CONVENE_PREFER_STATIC_DW
  CONVENE_TRY_STATIC_PIE
])
AM_CONDITIONAL([STATIC_RUNTIME], [test "$enable_static_runtime" = yes])

AM_CONDITIONAL([NATIVE], [test "$cross_compiling" != yes])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([PMIx (Open MPI): $with_pmix; UCX (fabric): $with_ucx; unit tests: $with_check])
