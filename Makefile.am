AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include $(FABRIC_CFLAGS) $(JANSSON_CFLAGS) \
	$(HWLOC_CFLAGS) $(LIBCRYPTO_CFLAGS) $(PMIX_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra
AM_LDFLAGS = -Wl,--as-needed
LDADD = libfabperf.a $(FABRIC_LIBS) $(JANSSON_LIBS) $(HWLOC_LIBS) $(LIBCRYPTO_LIBS)
ARFLAGS = cr

bin_PROGRAMS = fabperf
noinst_LIBRARIES = libfabperf.a

# Each folder's fragment adds to these.
fabperf_SOURCES =
libfabperf_a_SOURCES =
front_ends =
dist_man_MANS =
check_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md docs include scripts

include src/base/files.am
include src/host/files.am
include src/spec/files.am
include src/result/files.am
include src/plan/files.am
include src/judge/files.am
include src/fabric/files.am
include src/engine/files.am
include src/control/files.am
include src/agent/files.am
include src/run/files.am
include src/launch/files.am
include src/cluster/files.am
include src/report/files.am
include src/compat/files.am
include src/cli/files.am
include packaging/files.am
include tests/files.am

# The front ends go by the stock tools' names, so they stay off PATH until a user wants them.
compatdir = $(pkglibexecdir)/compat

install-exec-hook:
	$(MKDIR_P) "$(DESTDIR)$(compatdir)"
	for name in $(front_ends); do \
		$(LN_S) -fr "$(DESTDIR)$(bindir)/fabperf" "$(DESTDIR)$(compatdir)/$$name" || exit; \
	done

# fabperf(1) is also these commands' page.
main_page_commands = lat bw serve info

install-data-hook:
	for name in $(main_page_commands); do \
		$(LN_S) -f fabperf.1 "$(DESTDIR)$(man1dir)/fabperf-$$name.1" || exit; \
	done

uninstall-hook:
	for name in $(main_page_commands); do rm -f "$(DESTDIR)$(man1dir)/fabperf-$$name.1"; done
	for name in $(front_ends); do rm -f "$(DESTDIR)$(compatdir)/$$name"; done

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
