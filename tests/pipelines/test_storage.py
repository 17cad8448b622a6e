"""A run against a real S3 server, and MLflow on PostgreSQL as the manifests start it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import numpy as np
import psycopg2
import pytest
import requests
import yaml
from botocore.exceptions import BotoCoreError, ClientError
from mlflow import MlflowClient
from support.apiserver import MANIFESTS
from support.commands import free_port, is_listening, refusal, run, stale_stages, started, wait_for
from support.kfp_spec import pipelines

from keima.base.files import path_digest
from keima.go import Game
from keima.players.player import play_out, seats
from keima.players.variants import Models
from keima.search.settings import SearchSettings

pytestmark = pytest.mark.slow

SECRET = secrets.token_hex()
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def s3(program, tmp_path, monkeypatch):
    key = {"accessKey": "keima", "secretKey": SECRET}
    identity = {
        "name": "keima",
        "credentials": [key],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = ports | {
        "dir": tmp_path,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 50,
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.config": tmp_path / "s3.json",
    }
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "keima")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    options = (f"-{flag}={value}" for flag, value in flags.items())
    with started(program("weed"), "server", *options, cwd=tmp_path, **QUIET):
        client = boto3.Session().client("s3")

        def has_bucket():
            with suppress(BotoCoreError, ClientError):
                return client.create_bucket(Bucket="keima")

        wait_for(has_bucket)
        yield client


@pytest.fixture
def postgres(program):
    """Its port."""
    programs, port = Path(run(program("pg_config"), "--bindir").stdout.strip()), free_port()
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it will not run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(SECRET)
        if user:
            shutil.chown(folder, **user)
        login = ("--username=mlflow", "--pwfile=password", "--auth=scram-sha-256")
        subprocess.run([programs / "initdb", *login, "data"], cwd=folder, check=True, **user)
        options = ("-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder)
        with started(programs / "postgres", *options, cwd=folder, **user, **QUIET):
            address = ("--host=127.0.0.1", f"--port={port}", "--username=mlflow")
            wait_for(
                lambda: subprocess.run([programs / "pg_isready", *address], **QUIET).returncode == 0
            )
            run(programs / "createdb", *address, "mlflow", env={"PGPASSWORD": SECRET})
            yield port


@pytest.fixture
def mlflow_server(s3, postgres, program, tmp_path):
    documents = list(yaml.safe_load_all(run(program("kubectl"), "kustomize", MANIFESTS).stdout))
    by_kind = {document["kind"]: document for document in documents}
    (container,) = by_kind["Deployment"]["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value", SECRET) for each in container["env"]}
    env |= by_kind["ConfigMap"]["data"] | {
        "MLFLOW_HOST": "127.0.0.1",
        "MLFLOW_PORT": str(free_port()),
    }
    store = "MLFLOW_BACKEND_STORE_URI"
    env[store] = env[store].replace("keima-postgres:5432", f"127.0.0.1:{postgres}")
    with started(*container["command"], env=env, cwd=tmp_path, **QUIET):
        wait_for(lambda: is_listening(int(env["MLFLOW_PORT"])))
        yield f"http://127.0.0.1:{env['MLFLOW_PORT']}"


def test_a_run_pulls_and_pushes_and_a_laptop_gets_it(
    workspace, s3, postgres, mlflow_server, tmp_path
):
    named = requests.get(f"{mlflow_server}/", headers={"Host": "keima-mlflow:5000"}, timeout=120)
    assert named.ok
    run("dvc", "remote", "add", "--default", "store", "s3://keima/dvc", cwd=workspace)
    run("dvc", "push", "data.dvc", cwd=workspace)
    env = {"MLFLOW_TRACKING_URI": mlflow_server}
    options = ("--recipe=smoke", "--data", workspace / "data.dvc", "--volume", tmp_path / "volume")
    denied = pipelines("local", *options, env=env | {"AWS_SECRET_ACCESS_KEY": "wrong"}, status=2)
    assert re.search(r"keima: .*credentials", denied.stderr)
    # As in a pod, whose own variables are those of KFP's launcher.
    (secret := tmp_path / "secrets/keima-s3").mkdir(parents=True)
    for name in filter(lambda name: name.startswith("AWS_"), os.environ):
        (secret / name).write_text(os.environ[name])
    pod = {"KEIMA_SECRETS": str(secret.parent), "AWS_SECRET_ACCESS_KEY": "the launcher's"}
    result = pipelines("local", *options, env=env | pod)
    assert "ok       DVC remote    s3://keima/dvc" in run("keima", "doctor", workspace).stdout
    (root,) = tmp_path.glob("volume/runs/smoke-*/")
    made = path_digest(root / "out")
    shutil.rmtree(tmp_path / "volume")

    name = re.search(r"`keima pull (\S+) DIR`", result.stderr)[1]
    assert "Check MLFLOW_TRACKING_URI" in refusal("pull", name, tmp_path / "laptop")
    run("keima", "pull", name, tmp_path / "laptop", env=env)
    assert stale_stages(tmp_path / "laptop") == set()
    assert path_digest(tmp_path / "laptop/out") == made
    models, game = Models(tmp_path / "laptop/out"), Game(9)
    players = [models.player(n, SearchSettings(simulations=4)) for n in ("rvp", "rl")]
    play_out([game], [seats(*players)], [np.random.default_rng(0)])
    assert game.passes == 2

    keys = [
        each["Key"] for each in s3.list_objects_v2(Bucket="keima", Prefix="mlflow/")["Contents"]
    ]
    assert sum(key.endswith("model.safetensors") for key in keys) == 4
    with psycopg2.connect(
        f"host=127.0.0.1 port={postgres} user=mlflow password={SECRET}"
    ) as database:
        cursor = database.cursor()
        cursor.execute("select value from params union all select value from tags")
        stored = str(cursor.fetchall())
    assert "s3://keima/dvc" in stored
    assert SECRET not in stored + result.stdout + result.stderr
    assert len(MlflowClient(mlflow_server, mlflow_server).search_registered_models()) == 4
