from devtempo_assets.cli.server_logs import MAX_LOG_BYTES, ROTATED_LOG_COUNT, open_log, rotate_log


def test_a_restart_appends_to_the_log(tmp_path):
    for message in (b"the cause\n", b"running again\n"):
        with open_log(tmp_path / "server.log") as log:
            log.write(message)
        rotate_log(tmp_path / "server.log")
    assert (tmp_path / "server.log").read_text().splitlines()[1::2] == ["the cause", "running again"]


def test_a_log_is_rotated_while_its_server_writes_to_it(tmp_path):
    with open_log(path := tmp_path / "server.log") as log:
        for generation in range(ROTATED_LOG_COUNT + 2):
            log.write(str(generation).encode() * (MAX_LOG_BYTES + 1))
            rotate_log(path)
        log.write(b"latest")
    assert path.read_bytes() == b"latest"
    assert [rotated.read_bytes()[-1:] for rotated in sorted(tmp_path.glob("*.log.*"))] == [b"6", b"5", b"4", b"3", b"2"]
