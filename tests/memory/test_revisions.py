"""A later memory that gives another answer comes first, though no rule has linked the two."""

import pytest

OFFICE = "Parking is behind the office"


def stored(mind, *texts, **fields):
    """In threads, where no links are inferred."""
    mind.import_(*({"id": str(n), "text": text, "thread": str(n), **fields} for n, text in enumerate(texts)))


@pytest.mark.parametrize(
    ("earlier", "later", "query"),
    [
        (
            "The monthly budget for cloud hosting is $400, which finance agreed on after a long talk with us",
            "Good news on cloud hosting: they raised our monthly budget to $650",
            "What is the monthly budget for cloud hosting?",
        ),
        (
            "The security audit of the payment service is scheduled for March 3, with two outside reviewers",
            "Heads up, the payment service's security audit got pushed to April 9",
            "When is the security audit of the payment service scheduled?",
        ),
        (
            "I have used Terraform for the staging cluster, which saved the team a whole day of clicking",
            "Honestly I've never used Terraform for staging or any other cluster",
            "Have I used Terraform for the staging cluster?",
        ),
        (
            "Das Budget für Werbung beträgt 400 Euro",
            "Für Werbung haben wir ein Budget von 650 Euro",
            "Budget für Werbung",
        ),
    ],
)
def test_the_later_answer_comes_first_and_the_earlier_next(mind, earlier, later, query):
    stored(mind, earlier, OFFICE, later)
    assert mind.ids(query)[:2] == ["2", "0"]
    assert mind.capsule(query).ids[0] == "2"


def test_a_change_back_counts(mind):
    changes = ["We raised the travel budget to $650", "We lowered the travel budget to $400 again"]
    stored(mind, "The travel budget is $400", *changes)
    assert mind.ids("What is the travel budget?")[0] == "2"


@pytest.mark.parametrize(
    ("earlier", "later", "query"),
    [
        (
            "The API listens on port 8080",
            "The database now listens on port 5432",
            "Which port does the API listen on?",
        ),
        (
            "Ada: I keep 3 cats at home",
            "Bo: I now keep 2 cats at home",
            "How many cats does Ada keep at home?",
        ),
        ("The travel budget is $400", "The travel budget is now $650", "Who set the travel budget of $400?"),
    ],
)
def test_a_later_memory_stays_behind_if_the_query_is_for_the_earlier(mind, earlier, later, query):
    stored(mind, earlier, OFFICE, later)
    assert mind.ids(query)[0] == "0"


@pytest.mark.parametrize(
    ("earlier", "later", "query"),
    [
        (
            "Uploads to the public API are limited to 25 MB per request, since the load balancer in front "
            "buffers whole bodies in memory",
            "Downloads from the public API are now limited to 100 MB per request",
            "What is the limit on uploads to the public API?",
        ),
        (
            "Session tokens expire after 15 minutes, which the security team asked for following the audit "
            "of the admin console last spring",
            "Password reset tokens now expire after 60 minutes",
            "How long until session tokens expire?",
        ),
        (
            "We deploy the backend with Docker, using the compose file in the ops folder and a nightly job "
            "that prunes old images",
            "We do not deploy the frontend with Docker",
            "Do we deploy the backend with Docker?",
        ),
    ],
    ids=["uploads", "tokens", "backend"],
)
def test_a_long_fact_is_not_revised_by_a_later_one_on_another_subject(mind, earlier, later, query):
    first, _ = mind.add(earlier), mind.add(later)
    assert mind.ids(query)[0] == mind.capsule(query).ids[0] == first


def test_a_long_fact_is_revised_by_a_later_one_on_its_subject(mind):
    mind.add(
        "The monthly budget for cloud hosting is $400, which finance agreed on after a long talk last spring"
    )
    later = mind.add("Good news on cloud hosting: they raised our monthly budget to $650")
    assert mind.conflicts() == []
    assert mind.ids("What is the monthly budget for cloud hosting?")[0] == later


@pytest.mark.parametrize(
    ("earlier", "later", "for_the_later", "for_the_earlier"),
    [
        (
            "The release needs 2 approvals from maintainers",
            "From now on three maintainers must sign off on a release",
            "How many approvals does a release need?",
            "Why did a release need 2 approvals?",
        ),
        (
            "Orders are stored in PostgreSQL",
            "We switched the database of orders to DynamoDB",
            "Where are orders stored?",
            "Why were orders stored in PostgreSQL?",
        ),
    ],
    ids=["approvals", "orders"],
)
def test_a_query_in_the_older_ones_words_gets_its_successor(
    mind, earlier, later, for_the_later, for_the_earlier
):
    old, new = mind.add(earlier), mind.add(later)
    mind.link(new, "CONTRADICTS", old)
    assert (mind.ids(for_the_later), mind.ids(for_the_earlier)) == ([new, old], [old, new])
