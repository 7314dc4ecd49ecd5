import pytest

pytestmark = pytest.mark.slow

IMAP = '[[learner.imap]]\nhost = "127.0.0.1"\nusers = ["alice"]\n'


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("actions.rejcet = 0.99", "did you mean actions.reject"),
        ('[[rules]]\nname = "unclosed"\npattern = "("\nscore = 1', "unclosed"),
        ('milter.listen = "inet:port"', "inet:port"),
        (f'{IMAP}password_file = "/nowhere/password"', "/nowhere/password"),
    ],
)
def test_check_fails_on_what_a_service_would_refuse_and_says_why(site, settings, cause):
    site.configure(settings)
    assert cause in site.error("check")
    assert not site.state.exists()


def test_each_service_is_checked_only_on_what_it_reads(site):
    site.configure(f'{IMAP}password_env = "UNSET_PASSWORD"')
    assert site.run("check") == site.run("check", "--only", "milter") == "the settings are valid\n"
    assert "UNSET_PASSWORD" in site.error("check", "--only", "learner")
