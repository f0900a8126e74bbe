import pytest

from harness.tarn import parse_results


@pytest.fixture
def differences():
    """Counts, for each view, the rows by which it differs from its query run afresh."""

    def count(tarn, queries, *first):
        checks = [
            f"""WITH fresh AS MATERIALIZED ({query}) SELECT '{name}' AS name, count(*) AS wrong
            FROM ((FROM {name} EXCEPT ALL FROM fresh) UNION ALL (FROM fresh EXCEPT ALL FROM {name}))"""
            for name, query in queries.items()
        ]
        results = parse_results(tarn.script(*first, *checks).stdout)[-len(checks) :]
        return {queries[row["name"]]: row["wrong"] for [row] in results if row["wrong"]}

    return count
