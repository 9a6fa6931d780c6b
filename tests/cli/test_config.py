import json
import re
import typing

import msgspec
import pytest

from streamdet.cli.main import main
from streamdet.config import Config
from streamdet.config.loading import load_config
from streamdet.detect.rules import load_rules
from streamdet.ingest.messages import MessageDecoder
from tests.support.broker import ROOT

EXAMPLES = ROOT / "config"
SETTINGS = [*(path for path in sorted(EXAMPLES.glob("*.toml")) if path.stem != "rules"), *ROOT.glob("deploy/*/*.toml")]


@pytest.fixture
def config(capsys, tmp_path, monkeypatch):
    """Runs the command on a file with this text, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(text, *options, status=0):
        (tmp_path / "given.toml").write_text(text)
        assert main(["config", "given.toml", *options]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("example", SETTINGS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_example_is_valid_and_its_effective_settings_load_back(config, tmp_path, example):
    (tmp_path / "kafka-password").write_text("s3cret")
    (tmp_path / "printed.toml").write_text(config(example.read_text().replace("/run/secrets/", "")).out)
    assert load_config("printed.toml") == load_config("given.toml")


def test_the_starting_point_changes_no_default_and_its_suggestions_are_valid(config, tmp_path):
    assert load_config(EXAMPLES / "streamdet.toml") == Config()
    (tmp_path / "rules.toml").write_text((EXAMPLES / "rules.toml").read_text())
    uncommented = re.sub(r"(?m)^# (?=\w+ = )", "", (EXAMPLES / "streamdet.toml").read_text())
    assert 'rules_file = "rules.toml"' in config(uncommented).out


def test_the_example_rules_hold_silences_and_regions():
    rules = load_rules(EXAMPLES / "rules.toml")
    assert len(rules.silences) == 3
    assert {region.verdict for region in rules.regions} == {"good", "bad"}


def test_the_example_mapping_reads_both_directions_of_a_record():
    record = {
        "event": {"start": "2027-01-04T10:00:00Z", "end": "2027-01-04T10:00:05Z"},
        "source": {"ip": "192.0.2.1", "port": 50000, "packets": 3, "bytes": 180},
        "destination": {"ip": "198.51.100.1", "port": 443, "packets": 2, "bytes": 3000},
        "network": {"transport": "tcp"},
    }
    decoded = MessageDecoder(load_config(EXAMPLES / "mapping.toml").input, "t").decode([json.dumps(record).encode()])
    rows = decoded.batches[0].rows
    assert decoded.tally.accepted == {"mapping": 1}
    assert sorted(zip(rows.dst_port, rows.packets, rows.bytes, strict=True)) == [(443, 3, 180), (50000, 2, 3000)]


def test_the_environment_wins_and_secrets_are_only_named(config, monkeypatch):
    monkeypatch.setenv("STREAMDET_SLICING__SLICE", "1.5s")
    monkeypatch.setenv("STREAMDET_KAFKA__PASSWORD", "s3cret")
    printed = config(
        'slicing.slice = "5m"\nkafka = {sasl_mechanism = "PLAIN", username = "u"}\n'
        'sinks.webhook = {url = "https://example.org/s3cret", authorization = "Bearer s3cret"}'
    ).out
    assert 'slice = "1.5s"' in printed
    assert "# kafka.password is set, and secret" in printed
    assert "s3cret" not in printed


def test_check_prints_no_settings(config):
    assert config("", "--check") == ("", "streamdet: the settings are valid\n")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("detection.alert_budgte = 2", "alert_budgte"),
        ('sinks.webhook.timeout = "soon"', "sinks.webhook.timeout"),
        ('input.format = "netflow11"', "netflow11"),
        ('kafka.ca_file = "absent.pem"', "absent.pem"),
        ('sinks.webhook.url_file = "absent.txt"', "absent.txt"),
        ('detection.rules_file = "rules.toml"', "rules.toml: `hours`"),
    ],
)
def test_a_mistake_is_named_in_one_line(config, tmp_path, text, named):
    (tmp_path / "rules.toml").write_text('[[silence]]\nhours = "at night"')
    printed, complaint = config(text, status=1)
    assert (printed, complaint.count("\n")) == ("", 1)
    assert named in complaint


def test_the_manual_lists_exactly_the_settings_there_are():
    documented = set()
    for section in re.split(r"(?m)^#+ ", (ROOT / "docs/configuration.md").read_text()):
        tables = re.findall(r"`\[([\w.]+)\]`", section.partition("\n")[0])
        documented |= {f"{table}.{key}" for table in tables for key in _first_column(section)}
    assert documented == set(_settings(Config))


def _first_column(section):
    return [key for cell in re.findall(r"(?m)^\| (`.*?) \|", section) for key in re.findall(r"`(\w+)`", cell)]


def _settings(table, prefix=""):
    for field in msgspec.structs.fields(table):
        inner = [kind for kind in (field.type, *typing.get_args(field.type)) if hasattr(kind, "__struct_fields__")]
        if inner:
            each = "NAME." if typing.get_origin(field.type) is dict else ""
            yield from _settings(inner[0], f"{prefix}{field.name}.{each}")
        else:
            yield prefix + field.name
