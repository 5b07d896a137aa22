from stretto_script.testing import told


def test_the_dba_reviews_and_the_coder_knows_the_rules(scratch):
    scratch.model.script("[CODER:DONE]", "[DBA:APPROVE]")
    assert scratch.run("Write a migration for the email column", workflow="migrate").outcome == "completed"
    coder, dba = scratch.model.requests
    assert "fill it in batches" in told(coder)
    assert "You review database migrations" in dba.system
