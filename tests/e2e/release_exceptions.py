"""The one list of ways in which today's build may differ from a release.

Each entry is a release, a regular expression and a reason. The expression must match the start of
a difference, as a failing test prints it. Keep it as narrow as the change.
"""

EXCEPTIONS = [
    ("0.1", r"\S+ by 0\.1 \S+intervals\.\d+: untrue that seconds lie",
     "its client gives the machine's uptime as a period's seconds if only one end sends"),
    ("0.2", r"patterns\.json --baseline patterns\.json "
     r"(json \.results\.\d+\.checks\.baseline\.(limit|measured|baseline): was "
     r"|(txt|html|xml) '[\d.]+ Mbit/s': is missing)",
     "its report holds one flow's rate to the baseline, where its run holds a pattern's total"),
    *((release, pattern, reason) for release in ("0.1", "0.2") for pattern, reason in [
        (r".* xml \.skipped: is missing", "JUnit's schema does not allow it on <testsuites>"),
        (r"perftest-limit \.(client|server)\.table\.0\.[35]: was .\w+\[MB/sec]., is .\w+\[MiB/sec]",
         "the unit is 2^20 bytes, and perftest itself has corrected its title"),
        (r"cluster-bisection \.rails\.0\.columns\.[12]\.total(_of)?: is missing",
         "it adds up pairs that count iterations, though they do not end together"),
        (r"cluster-rails \.cluster\.rounds: had 2 items, has 1", "one round sweeps both rails"),
        (r"cluster-suspect \.(cluster\.retests|results\.[01]\.iterations): was ",
         "each of its retests runs every test both ways, and not only the flow that was bad")]),
]
