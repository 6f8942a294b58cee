# CONVENE_OPTIONAL(name, PREFIX, modules, what): --with-name, found by default if it is installed.
AC_DEFUN([CONVENE_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4])], [], [with_$1=auto])
  AS_IF([test "$with_$1" != no], [
    PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [
      AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $3])])
      AC_MSG_WARN([$3 was not found: leaving out $4])
      with_$1=no
    ])
  ])
  AS_IF([test "$with_$1" = yes], [AC_DEFINE([HAVE_$2], [1], [Build $4])])
  AM_CONDITIONAL([HAVE_$2], [test "$with_$1" = yes])
])

# CONVENE_PREFER_STATIC(PREFIX, library, function): link the archive, where there is one, from the
# directory that pkg-config named.
AC_DEFUN([CONVENE_PREFER_STATIC], [
  AC_MSG_CHECKING([for lib$2.a])
  convene_saved_libs=$LIBS
  convene_static_libs=$(echo " [$]$1_LIBS " | sed 's/ -l$2 / -l:lib$2.a /')
  LIBS="$convene_static_libs -pthread"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[extern "C" int $3();]], [[return $3();]])],
    [$1_LIBS=$convene_static_libs; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  LIBS=$convene_saved_libs
])

# CONVENE_PREFER_STATIC_DW: the same for libdw and all that it needs, so that `convene why` works on
# hosts and in images that do not have it.
AC_DEFUN([CONVENE_PREFER_STATIC_DW], [
  AC_MSG_CHECKING([for libdw.a])
  convene_saved_libs=$LIBS
  convene_static_libs=$($PKG_CONFIG --static --libs libdw | sed -E 's/-l(dw|elf|z|zstd|lzma|bz2)\b/-l:lib\1.a/g')
  LIBS="$convene_static_libs -pthread -ldl"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <elfutils/libdwfl.h>]], [[return dwfl_linux_proc_report(0, 0) + !dwfl_module_getelf(0, 0);]])],
    [DW_LIBS=$LIBS; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  LIBS=$convene_saved_libs
])

# CONVENE_CHECK_COMPILER: a cluster's default compiler is often too old, and should be told so now.
AC_DEFUN([CONVENE_CHECK_COMPILER], [
  AC_MSG_CHECKING([whether $CXX compiles C++20])
  convene_saved_flags=$CXXFLAGS
  CXXFLAGS="-std=c++20 $CXXFLAGS"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <algorithm>
#include <atomic>
#include <span>]], [[int one[1] = {}; return std::atomic_ref(*std::ranges::find(std::span(one), 0));]])],
    [AC_MSG_RESULT([yes])], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([convene needs C++20, as in GCC 12 or Clang 14: name such a compiler with CXX=])
  ])
  CXXFLAGS=$convene_saved_flags
])

# CONVENE_CHECK_LAYOUT: the programs find each other by relative path, which holds in one layout.
AC_DEFUN([CONVENE_CHECK_LAYOUT], [
  convene_beside_bin=$(
    test "$prefix" = NONE && prefix=$ac_default_prefix
    test "$exec_prefix" = NONE && exec_prefix=$prefix
    eval "eval \"bin=\\\"$bindir\\\" libexec=\\\"$libexecdir\\\"\""
    test "$libexec" = "${bin%/*}/libexec" && echo yes
  )
  AS_IF([test "$convene_beside_bin" != yes],
    [AC_MSG_ERROR([--libexecdir must be named libexec and stand beside --bindir])])
])

# CONVENE_TRY_STATIC_PIE: flags with which the launcher and the daemon load nothing, not even libc.
# Name look-ups cannot work then. libevent's archive refers to some that are never called, so they
# become abort() instead of bringing in glibc's name service.
AC_DEFUN([CONVENE_TRY_STATIC_PIE], [
  AC_MSG_CHECKING([whether programs can be linked with -static-pie])
  convene_saved_libs=$LIBS
  LIBS="-fPIC -static-pie -pthread $EVENT_LIBS $SODIUM_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[extern "C" int event_base_new();]], [[throw event_base_new();]])], [
    AC_SUBST([START_PATH_LDFLAGS], [-Wc,-static-pie])
    for name in getaddrinfo getservbyname getprotobynumber; do
      START_PATH_LDFLAGS="$START_PATH_LDFLAGS -Wl,--wrap=$name,--defsym=__wrap_$name=abort"
    done
    AC_MSG_RESULT([yes])
  ], [START_PATH_LDFLAGS=$RUNTIME_LDFLAGS; AC_MSG_RESULT([no])])
  LIBS=$convene_saved_libs
])
