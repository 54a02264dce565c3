AC_INIT([fabperf], [0.3.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([install pkg-config, then run autoreconf again])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install it])])

AC_ARG_WITH([libfabric],
  [AS_HELP_STRING([--with-libfabric=DIR], [use the libfabric installed under DIR, at run time too])])
AS_CASE([$with_libfabric],
  [no], [AC_MSG_ERROR([fabperf cannot be built without libfabric])],
  [""|yes], [PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17], [],
    [AC_MSG_ERROR([libfabric 1.17 or later is missing: install libfabric-dev (Debian) or libfabric-devel (RHEL), or give --with-libfabric=DIR])])],
  [fabric_prefix=`cd "$with_libfabric" 2>/dev/null && pwd`
   fabric_libdir=
   for dir in lib lib64 "lib/`$CC -print-multiarch 2>/dev/null`"; do
     test -z "$fabric_libdir" && test -f "$fabric_prefix/$dir/libfabric.so" &&
       fabric_libdir=$fabric_prefix/$dir
   done
   AS_IF([test -z "$fabric_prefix" || test -z "$fabric_libdir" ||
          test ! -f "$fabric_prefix/include/rdma/fabric.h"],
     [AC_MSG_ERROR([$with_libfabric lacks include/rdma/fabric.h or lib/libfabric.so])])
   FABRIC_CFLAGS="-I$fabric_prefix/include"
   FABRIC_LIBS="-L$fabric_libdir -Wl,-rpath,$fabric_libdir -lfabric"])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $FABRIC_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <rdma/fabric.h>
#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 17
#error
#endif]])], [], [AC_MSG_ERROR([this libfabric is too old: 1.17 or later is needed])])
CPPFLAGS=$saved_CPPFLAGS

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [AC_MSG_ERROR([Jansson is missing: install libjansson-dev (Debian) or jansson-devel (RHEL)])])

dnl FABPERF_OPTIONAL(MODULE, VARIABLE, DEBIAN PACKAGE, RHEL PACKAGE, WHAT IT IS FOR)
AC_DEFUN([FABPERF_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $5])])
  have_$1=no
  AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$1], [have_$1=yes], [:])])
  AS_CASE([$have_$1/$with_$1],
    [yes/*], [AC_DEFINE([HAVE_$2], [1])],
    [no/yes], [AC_MSG_ERROR([$1 is missing: install $3 (Debian) or $4 (RHEL)])],
    [no/], [AC_MSG_WARN([building without $5: for that, install $3 (Debian) or $4 (RHEL)])])
  AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])])

FABPERF_OPTIONAL([hwloc], [HWLOC], [libhwloc-dev], [hwloc-devel], [the choice of the nearest GPU])
FABPERF_OPTIONAL([libcrypto], [LIBCRYPTO], [libssl-dev], [openssl-devel], [tokens])
FABPERF_OPTIONAL([pmix], [PMIX], [libpmix-dev], [pmix-devel], [start-up through PMIx])
FABPERF_OPTIONAL([cmocka], [CMOCKA], [libcmocka-dev], [libcmocka-devel], [the unit tests])
AC_CHECK_HEADER([infiniband/verbs.h])
AM_CONDITIONAL([HAVE_VERBS], [test "$ac_cv_header_infiniband_verbs_h" = yes])

LIBS="-lm $LIBS"
AC_SEARCH_LIBS([dladdr], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
