Name:           fabperf
Version:        0.3.0
Release:        1%{?dist}
Summary:        Measure whether a fabric is as fast as it should be
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make jansson-devel hwloc-devel openssl-devel pmix-devel
%{!?libfabric_prefix:BuildRequires: libfabric-devel >= 1.17}
%{!?libfabric_prefix:Requires: libfabric >= 1.17}

# A vendor's libfabric may come from no package.
%{?libfabric_prefix:%global __requires_exclude ^libfabric[.]so}

%description
fabperf measures latency, bandwidth and message rate on any libfabric provider.
It compares providers, runs acceptance tests and names the bad node in a cluster.

%prep
%setup -q

%build
%configure --without-cmocka %{?libfabric_prefix:--with-libfabric=%{libfabric_prefix}}
%make_build

%install
%make_install
install -D -m 644 fabperf.service %{buildroot}/usr/lib/systemd/system/fabperf.service

%files
%license LICENSE
%doc README.md CHANGELOG.md docs
%{_bindir}/fabperf
%{_libexecdir}/fabperf
%{_datadir}/fabperf
%{_datadir}/bash-completion/completions/fabperf
%{_mandir}/man1/fabperf*
/usr/lib/systemd/system/fabperf.service
