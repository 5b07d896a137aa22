from stretto_script.testing import call


def test_output_and_exit_codes(scratch):
    good, bad = scratch.use(call("Bash", command="echo out; echo err >&2"), call("Bash", command="echo no; exit 3"))
    assert (good.text, good.is_error) == ("out\nerr\n", False)
    assert (bad.text, bad.is_error) == ("no\n\n[Exit code 3]", True)
