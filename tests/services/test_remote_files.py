"""Files in S3 and HDFS."""

import gzip
import io
import json
import re
import signal
import zipfile
from urllib.parse import urlencode

import pytest
from project import copy, flow, records_of
from servers.base import Certificate, wait_until
from servers.moto import BUCKET
from servers.relay import Relay
from test_postgres_sharing import serve
from test_shared import FILES, PAIR, on, pairs

s3, hdfs = pytest.mark.server("moto"), pytest.mark.server("hdfs")


def data_set(name, settings):
    return {"type": "data_set", "name": name, "class": "Pair", **settings}


def load(project, settings, *more, **saving):
    local = data_set("Local", {"kind": "file", "path": "in.csv"})
    flows = [copy("Save", "Pair", None, "Remote", **saving), copy("Load", "Pair", "Local", "Remote", **saving)]
    project.load(PAIR, local, data_set("Remote", settings), *flows, copy("Read", "Pair", "Remote", None), *more)


def csv(count, width=1):
    return ("ID,N\n" + "".join(f"{number:0{width}},{number}\n" for number in range(count))).encode()


def refusal(project, *command):
    return project.cli(*command, "--trust", code=1).stderr


@on(FILES)
def test_patterns_and_folders_are_read_in_name_order(system, server, project, name):
    files = ["b.csv", "a b+c%20é.csv", "B.csv", "r [1].csv", "2026/x.csv", "2026/03/y.csv", "2027/x.csv", ".h/z.csv"]
    for file in [*files, ".hidden.csv", "_SUCCESS", "readme.md"]:
        server.put(f"{name}/{file}", f"ID,N\n{file},1\n".encode())
    top = ["B.csv", "a b+c%20é.csv", "b.csv", "r [1].csv"]
    for path, expected in {
        "": top,
        "*.csv": top,
        "[ab]*.csv": top[1:3],
        "r [1].csv": ["r [1].csv"],
        "a b+c%20é.csv": [top[1]],
        "20??/x.csv": ["2026/x.csv", "2027/x.csv"],
        "2*/": ["2026/x.csv", "2027/x.csv"],
        "**/*.csv": ["2026/03/y.csv", "2026/x.csv", "2027/x.csv", *top],
    }.items():
        load(project, server.file(f"{name}/{path}"))
        assert [record["ID"] for record in project.run("Read")] == expected, path
    for path, words in {"no.csv": "no such file", "no/": "no such folder", "*.no": "no file", "2026": "slash"}.items():
        load(project, server.file(f"{name}/{path}"))
        assert words in refusal(project, "run", "Read")


@on(FILES)
def test_every_format_and_compression_round_trips(system, server, project, name):
    written = pairs(*((f"k{number}", number) for number in range(50)))
    for ending in ["csv", "tsv.gz", "json", "jsonl.zst", "parquet", "parquet.gz"]:
        load(project, server.file(f"{name}/a b+é%.{ending}"))
        project.run("Save", records=written)
        assert project.run("Read") == written
    assert gzip.decompress(server.get(f"{name}/a b+é%.tsv.gz")).startswith(b"ID\tN\nk0\t0\n")
    assert len(server.names(name)) == 6


@on(FILES)
def test_a_workbook_is_read(system, server, project, name):
    kinds, workbook = "http://schemas.openxmlformats.org/officeDocument/2006/relationships", io.BytesIO()
    link = f'<Relationships><Relationship Id="r" Type="{kinds}/{{}}" Target="{{}}"/></Relationships>'
    sheets = '<sheets><sheet name="S" sheetId="1" r:id="r"/></sheets>'
    text = '<c t="inlineStr"><is><t>{}</t></is></c>'.format
    rows = f"<row>{text('ID')}{text('N')}</row><row>{text('a')}<c><v>1</v></c></row>"
    with zipfile.ZipFile(workbook, "w") as parts:
        parts.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        parts.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kinds}">{sheets}</workbook>')
        parts.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/1.xml"))
        parts.writestr("xl/worksheets/1.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    server.put(f"{name}.xlsx", workbook.getvalue())
    load(project, server.file(f"{name}.xlsx"))
    assert project.run("Read") == pairs(("a", 1))


@on(FILES)
def test_a_large_file_replaces_the_old_one_whole(system, server, project, name):
    contents = csv(20_000, width=900)
    (project.folder / "in.csv").write_bytes(contents)
    server.put(f"{name}/out.csv", b"old")
    back = data_set("Back", {"kind": "file", "path": "back.csv"})
    load(project, server.file(f"{name}/out.csv"), back, copy("Fetch", "Pair", "Remote", "Back"))
    project.run("Load")
    project.run("Fetch")
    assert server.get(f"{name}/out.csv") == contents == (project.folder / "back.csv").read_bytes()
    assert server.names(name) == ["out.csv"]


@on(FILES)
def test_a_run_that_would_lose_data_leaves_the_old_file(system, server, project, name):
    old = b"ID,N\na,1\nb,x\n"
    server.put(f"{name}/out.csv", old)
    load(project, server.file(f"{name}/out.csv"), copy("Again", "Pair", "Remote", "Remote"))
    (project.folder / "in.csv").write_text("ID,N\na,x\n")
    assert "all the records failed" in refusal(project, "run", "Load")
    (project.folder / "in.csv").write_text("ID,N\na,1\nb,x\nc,x\n")
    assert "failed" in refusal(project, "run", "Load", "--max-failures", "1")
    assert "also a source" in refusal(project, "run", "Again")
    assert (server.names(name), server.get(f"{name}/out.csv")) == (["out.csv"], old)
    server.put(f"{name}/out.csv", b"ID,N,More\na,1,x\n")
    assert "lose More" in refusal(project, "run", "Again")


@on(FILES)
def test_a_rolling_folder_gets_each_record_once_however_often_the_run_is_killed(system, server, project, name):
    count, every = 3000, 50
    (project.folder / "in.csv").write_bytes(csv(count))
    load(project, server.file(f"{name}/"), roll_every=every)
    options = ["--trust", "--checkpoint-every", str(every)]
    for kills in range(5):
        run = project.start("run", "Load", *options, *["--resume"][:kills])
        wait_until(lambda kills=kills: len(server.names(name)) > 6 * kills, "more files", pause=0.001)
        run.kill()
        assert run.wait() == -signal.SIGKILL
    project.cli("run", "Load", *options, "--resume")
    assert [record["N"] for record in project.run("Read")] == list(range(count))
    assert len(server.names(name)) == count // every


@on(FILES)
def test_a_run_continues_only_on_the_input_that_it_started_with(system, server, project, name):
    contents = csv(30_000)
    server.put(f"{name}.csv", contents)
    back = data_set("Back", {"kind": "file", "path": "back.csv"})
    load(project, server.file(f"{name}.csv"), back, copy("Fetch", "Pair", "Remote", "Back"))
    run = project.start("run", "Fetch", "--trust", "--checkpoint-every", "10")
    project.wait_for_checkpoint()
    run.kill()
    run.wait()
    server.put(f"{name}.csv", contents.replace(b"7", b"8"))
    assert "has changed" in refusal(project, "run", "Fetch", "--resume")


@on(FILES)
def test_a_file_that_is_replaced_while_it_is_read_fails_the_run(system, server, project, name):
    contents = csv(20_000, width=900)
    server.put(f"{name}.csv", contents)
    load(project, server.file(f"{name}.csv"))
    run = project.start("run", "Read", "--trust", "--checkpoint-every", "100")
    run.stdout.readline()
    server.put(f"{name}.csv", contents.replace(b"7", b"8"))
    assert "changed or deleted while" in run.communicate()[1]


@on(FILES)
def test_add_makes_the_class_and_allows_the_address(system, server, project, name):
    server.put(f"{name}/sales.csv.gz", gzip.compress(b"Code;Sum\n007;1,50\n"))
    file = server.file(f"{name}/sales.csv.gz")
    project.env["PLACE"] = file["connection"]
    project.cli("add", file["path"], "--connection", "${env.PLACE}")
    assert project.cli("browse", "sales").stdout == '{"Code":"007","Sum":1.50}\n'
    assert "not there" not in project.cli("connect", "sales").stderr


@on(FILES)
def test_reprocessed_records_go_beside_the_first_file(system, server, project, name):
    def divide(by):
        shapes = [{"kind": "source"}, {"kind": "set", "set": {".N": by}}, {"kind": "destination", "data_set": "Remote"}]
        load(project, server.file(f"{name}/out.csv"), flow("Divide", "Pair", *shapes))

    divide(".N * 4611686018427387904")
    project.run("Divide", records=pairs(("a", 0), ("b", 2)), code=3)
    divide(".N")
    project.cli("reprocess", "Divide", "--trust")
    assert [server.get(f"{name}/{file}") for file in server.names(name)] == [b"ID,N\nb,2\n", b"ID,N\na,0\n"]


@on(FILES)
def test_a_served_flow_follows_a_changed_file_and_adds_to_a_folder(system, server, project, name):
    server.put(f"{name}.csv", b"ID,N\na,1\n")
    starts = [{"kind": "source", "id": "side", "data_set": "Side"}, {"kind": "source", "id": "in"}]
    merge = {"kind": "merge", "id": "both", "from": "in", "secondary": "side", "on": {".ID": ".ID"}}
    ends = [{"kind": "destination", "data_set": "Remote"}, {"kind": "destination", "from": "both"}]
    side, shop = data_set("Side", server.file(f"{name}.csv")), {"type": "project", "name": "P", "client": "shop"}
    load(project, server.file(f"{name}/"), side, shop, flow("Look", "Pair", *starts, merge, *ends))
    call = serve(project)
    assert call("Look", {"ID": "a"})[0] == 200
    assert project.run("Read") == pairs(("a", 1))
    server.put(f"{name}.csv", b"ID,N\na,22\n")
    wait_until(lambda: "22" in json.dumps(call("Look", {"ID": "a"})[1]), "the new file", 30, pause=1)
    assert project.run("Read")[-1] == {"ID": "a", "N": 22}


@s3
def test_a_listing_goes_on_past_a_thousand_files(server, project, name):
    for number in range(1003):
        server.put(f"{name}/{number:04}.{'csv' if number % 500 == 2 else 'md'}", f"ID,N\na,{number}\n".encode())
    load(project, server.file(f"{name}/"))
    assert [record["N"] for record in project.run("Read")] == [2, 502, 1002]


@s3
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_preview_fetches_a_part_and_a_run_outlasts_a_cut_line(server, project, name, ending):
    count = 400_000
    rows = "".join(f"{number**7 % 10**40:040},{number}\n" for number in range(count))
    (project.folder / "in.csv").write_text("ID,N\n" + rows)
    back = data_set("Back", {"kind": "file", "path": "back.csv"})
    load(project, server.file(f"{name}.{ending}"), back, copy("Fetch", "Pair", "Remote", "Back"))
    project.run("Load")
    size, before = len(server.get(f"{name}.{ending}")), server.relay.answered
    assert len(records_of(project.cli("browse", "Remote", "--trust", "--limit", "5").stdout)) == 5
    assert server.relay.answered - before < size / 3
    server.relay.cut_at = server.relay.answered + size // 2
    project.run("Fetch")
    assert (server.relay.cut_at, (project.folder / "back.csv").read_text()) == (None, "ID,N\n" + rows)


@s3
def test_a_run_that_is_killed_while_it_uploads_publishes_later_and_leaves_no_parts(server, project, name):
    contents = csv(60_000, width=900)
    (project.folder / "in.csv").write_bytes(contents)
    server.put(f"{name}.csv", b"old")
    load(project, server.file(f"{name}.csv"))
    run = project.start("run", "Load", "--trust")
    wait_until(lambda: any(note.stat().st_size for note in project.folder.rglob("*.upload")), "parts", pause=0.001)
    run.kill()
    run.wait()
    assert server.get(f"{name}.csv") == b"old"
    project.cli("run", "Load", "--trust", "--resume")
    assert server.get(f"{name}.csv") == contents
    assert b"<Upload>" not in server.request("s3", "GET", f"{BUCKET}?uploads")


@s3
def test_the_users_own_settings_need_permission_and_requests_are_signed_rightly(server, project, name, tmp_path):
    def iam(action, **values):
        body = urlencode({"Action": action, "UserName": name, "Version": "2010-05-08", **values}).encode()
        return server.request("iam", "POST", "", body, content_type="application/x-www-form-urlencoded").decode()

    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
    iam("CreateUser")
    iam("PutUserPolicy", PolicyName="all", PolicyDocument=json.dumps(policy))
    key = dict(re.findall(r"<(AccessKeyId|SecretAccessKey)>(.*?)<", iam("CreateAccessKey")))
    settings = f"aws_access_key_id = {key['AccessKeyId']}\naws_secret_access_key = {key['SecretAccessKey']}\n"
    (tmp_path / "credentials").write_text(f"[work]\n{settings}")
    project.env = {name: value for name, value in project.env.items() if not name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_PROFILE": "work",
    }
    load(project, {"kind": "file", "path": f"s3://{BUCKET}/{name}.csv"})
    asked = project.cli("run", "Read", code=1).stderr
    assert "your AWS account" in asked and f"s3://{BUCKET}" in asked
    server.request("s3", "POST", "moto-api/reset-auth", b"0")
    try:
        project.run("Save", records=pairs(("a", 1)))
        assert project.run("Read") == pairs(("a", 1))
        project.env |= {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": "wrong"}
        assert "its secret is wrong" in refusal(project, "run", "Read")
    finally:
        server.request("s3", "POST", "moto-api/reset-auth", b"inf")


@s3
def test_tls_checks_the_certificate(server, project, name):
    server.put(f"{name}.csv", csv(1))
    relay = Relay(server.own_port, Certificate.make(project.folder)).open()
    file = {**server.file(f"{name}.csv"), "connection": f"https://localhost:{relay.port}?access_key_id=a"}
    project.env["KEY"] = "b"
    file["connection"] += "&secret_access_key=${env.KEY}"
    load(project, file)
    assert "certificate" in refusal(project, "run", "Read")
    load(project, {**file, "connection": file["connection"] + "&ca=ca.pem"})
    assert project.run("Read") == pairs(("0", 0))
    relay.close()


@s3
def test_a_missing_bucket_is_named_before_the_run_starts(server, project, name):
    load(project, {**server.file(""), "path": f"s3://{name}/out.csv"})
    for command in ["run", "Save", "--input", "-"], ["run", "Read"], ["connect", "Remote"]:
        assert "no such bucket" in refusal(project, *command)


@s3
def test_another_target_asks_before_it_replaces_the_file_of_dev(server, project, name):
    load(project, server.file(f"{name}.csv"))
    project.cli("import", "rules.flow.json", "--target", "test")
    assert "that dev writes too" in project.cli("run", "Save", "--input", "-", "--target", "test", code=1).stderr
    load(project, server.file(f"${{DDE_Target}}/{name}.csv"))
    project.cli("import", "rules.flow.json", "--target", "test")
    assert "that dev writes too" not in project.cli("run", "Save", "--input", "-", "--target", "test", code=1).stderr


@hdfs
def test_hdfs_names_the_wrong_port_and_the_wrong_user(server, project, name):
    load(project, {"kind": "file", "path": f"hdfs://ann@127.0.0.1:{server.rpc_port}/{name}.csv"})
    assert "RPC port" in refusal(project, "run", "Read")
    load(project, {"kind": "file", "path": f"webhdfs://127.0.0.1:{server.port}/{name}.csv"})
    project.env["HADOOP_USER_NAME"] = "bob"
    assert "Permission denied: user=bob" in refusal(project, "run", "Save", "--input", "-")
    project.env["HADOOP_USER_NAME"] = "ann"
    project.run("Save", records=[])
    assert server.get(f"{name}.csv") == b"ID,N\n"


@hdfs
def test_a_second_name_node_is_tried_and_the_old_files_permissions_stay(server, project, name):
    server.put(f"{name}.csv", b"old")
    server.request("PUT", f"{name}.csv", "op=SETPERMISSION&permission=600")
    gone = Relay(server.port).open()
    gone.cut_at = 0
    nodes = f"http://ann@127.0.0.1:{gone.port},127.0.0.1:{server.port}"
    load(project, {"kind": "file", "path": f"hdfs://cluster/{name}.csv", "connection": nodes})
    project.run("Save", records=pairs(("a", 1)))
    gone.close()
    status = json.loads(server.request("GET", f"{name}.csv", "op=GETFILESTATUS"))["FileStatus"]
    assert (gone.cut_at, status["permission"], server.get(f"{name}.csv")) == (None, "600", b"ID,N\na,1\n")
