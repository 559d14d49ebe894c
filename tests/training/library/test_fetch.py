"""`library fetch` against a server on loopback that behaves as the two services document."""

import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from phasewatch.analysis import InputError
from phasewatch.analysis.phases import load_library
from phasewatch.cli import main
from phasewatch.training.library import _fetch, _service, fetch_library

from tests.analysis.phases.cifs import anatase, cif, read, rutile

COD = {
    "9000001": ({"O", "Ti"}, rutile(cod_database_code=9000001)),
    "9000002": ({"O", "Ti"}, anatase()),
    "9000003": ({"Ti"}, cif((2.95, 4.68), "P 63/m m c", "Ti .33333 .66667 .25")),
    "9000004": ({"O", "Ti"}, None),  # withdrawn
    "9000005": ({"O", "Sn"}, rutile(4.74, 3.19).replace("Ti", "Sn")),
}


def relaxed(name, text, hull):
    structure = read(text)
    vectors = 1.02 * structure.axes.T[:, [1, 2, 0]]
    symbols = sorted({*structure.elements.tolist()})
    attributes = {
        "elements": symbols,
        "lattice_vectors": vectors.tolist(),
        "cartesian_site_positions": (structure.xyz @ vectors).tolist(),
        "species": [
            {"name": s + "1", "chemical_symbols": [s], "concentration": [1.0]} for s in symbols
        ],
        "species_at_sites": [symbol + "1" for symbol in structure.elements],
        "_mp_stability": None if hull is None else {"r2scan": {"energy_above_hull": hull}},
    }
    return {"id": name, "type": "structures", "attributes": attributes}


class Databases(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        server.asked.append(url.path)
        answers = server.instead.get(url.path)
        status, body, *headers = (
            answers.pop(0) if answers else self.answer(url.path, dict(parse_qsl(url.query)))
        )
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for header in [*headers, ("Content-Length", len(body))]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def answer(self, path, query):
        if path == "/cod/result":
            wanted = {value for key, value in query.items() if key.startswith("el")}
            sizes = range(int(query["strictmin"]), int(query["strictmax"]) + 1)
            found = [n for n, (own, _) in COD.items() if wanted <= own and len(own) in sizes]
            return 200, "".join(f"{n}\n" for n in found) if query["format"] == "lst" else "<html>"
        if path.startswith("/cod/"):
            text = COD[path[5:12]][1]
            return (200, text) if text else (404, "")
        if int(query.get("page_limit", 0)) > 2:
            return 403, {"errors": [{"detail": "Max allowed page_limit is 2"}]}
        listed, count = re.fullmatch(
            r"elements HAS ALL (\S+) AND nelements=(\d)", query["filter"]
        ).groups()
        found = [
            entry
            for entry in self.server.structures
            if {*json.loads(f"[{listed}]")} <= {*(own := entry["attributes"]["elements"])}
            and len(own) == int(count)
        ]
        start = int(query.get("page_offset", 0))
        more = start + 2 < len(found)
        link = f"{self.server.url}{path}?{urlencode(query | {'page_offset': start + 2})}"
        links = {"next": ({"href": link} if start else link) if more else None}
        meta = {"more_data_available": more, "request_delay": 0.25}
        return 200, {"data": found[start : start + 2], "links": links, "meta": meta}

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Databases) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.instead, server.waits = [], {}, []
        monoxide = cif((4.2,), "F m -3 m", "Ti 0 0 0", "O .5 .5 .5")
        server.structures = [
            relaxed("mp-1", rutile(), 0.03),
            relaxed("mp-2", anatase(), 0),
            relaxed("mp-3", monoxide.replace("F m", "P m").replace("4.2", "2.7"), 0.9),
            relaxed("mp-4", rutile(), None),
            relaxed("../mp-5", monoxide, 0.05),
        ]
        monkeypatch.setattr(_service.time, "sleep", server.waits.append)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def fetch(server, tmp_path):
    def fetch(elements=("Ti", "O"), **options):
        options = {"cod_url": f"{server.url}/cod", "optimade_url": server.url} | options
        return load_library(fetch_library(elements, tmp_path / "out", **options).folder)

    return fetch


def test_the_command_makes_a_library_of_the_system(server, tmp_path, monkeypatch, capsys):
    line = f"library fetch --elements ti,O --cod-url {server.url}/cod --optimade-url {server.url}/"
    monkeypatch.setattr(
        "sys.argv", ["phasewatch", *shlex.split(line), "-o", str(tmp_path), "--json"]
    )
    with pytest.raises(SystemExit) as stopped:
        main()
    assert (stopped.value.code, json.loads(capsys.readouterr().out)["entries"]) == (0, 7)
    library = load_library(tmp_path)
    assert dict(zip(library.names, library.entries.tolist(), strict=True)) == {
        "Ti P63/mmc": [1, 0],
        "TiO Fm-3m": [0, 1],
        "TiO2 I41/amd": [1, 1],
        "TiO2 P42/mnm": [1, 2],
    }
    assert library.classes[library.index("mp-1")][0].source == "COD 9000001"
    assert "CC BY 4.0" in str(library.manifest["credits"])
    assert 0.25 in server.waits


def test_a_busy_service_is_asked_again_when_it_says(server, fetch):
    server.instead["/cod/result"] = [(429, "", ("Retry-After", 7)), (503, "")]
    assert len(fetch(databases=["cod"])) == 3
    assert server.waits == [7, 2]
    assert "/v1/structures" not in server.asked


def test_a_failed_fetch_resumes_and_another_system_adds_to_it(server, fetch):
    server.instead["/cod/9000002.cif"] = [(502, "")] * 4
    with pytest.raises(
        InputError, match=r"COD at .* failed \(502 Bad Gateway\); run the command again"
    ):
        fetch()
    assert len(fetch()) == 4
    assert server.asked.count("/cod/9000001.cif") == 1
    assert fetch(["Sn", "O"]).formulas.count("SnO2") == 1
    assert len(fetch(["Sn", "O"])) == 5


@pytest.mark.parametrize(
    ("path", "answer", "message"),
    [
        ("/cod/result", (200, "<html>Please log in</html>"), "a page in place of a list"),
        ("/cod/9000001.cif", (200, "<html>Maintenance</html>"), "a page in place of entry"),
        ("/v1/structures", (400, {"errors": [{"detail": "No such field."}]}), "400 No such field"),
        ("/v1/structures", (200, "<html>"), "not OPTIMADE's"),
        ("/v1/structures", (200, {"data": [{"id": "a", "attributes": {}}]}), "not OPTIMADE's"),
        ("/v1/structures", (200, {"data": [], "meta": {"more_data_available": True}}), "no way"),
    ],
)
def test_a_wrong_answer_is_one_sentence(server, fetch, path, answer, message):
    server.instead[path] = [answer]
    with pytest.raises(InputError, match=message):
        fetch()


def test_a_link_to_another_host_is_not_followed(server, fetch):
    link = server.url.replace("127.0.0.1", "localhost") + "/elsewhere"
    server.instead["/v1/structures"] = [(200, {"data": server.structures, "links": {"next": link}})]
    with pytest.raises(InputError, match="linked to another host"):
        fetch()
    assert "/elsewhere" not in server.asked


def test_bad_requests_are_refused_before_any_download(server, fetch, monkeypatch):
    for options, message in [
        ({"elements": ["Ti", "Qq"]}, "'Qq' is no element"),
        ({"elements": ["H", "Li", "Be", "B", "C", "N", "O", "F", "Na"]}, "1 to 8 elements"),
        ({"databases": ["icsd"]}, "cod and mp"),
        ({"cod_url": "cod"}, "no address"),
        ({"extend": "nowhere"}, "no folder"),
    ]:
        with pytest.raises(InputError, match=message):
            fetch(**options)
    assert server.asked == []
    with pytest.raises(InputError, match="No database has a compound of Au"):
        fetch(["Au"])
    monkeypatch.setattr(_fetch, "MAX_DOWNLOADS", 2)
    with pytest.raises(InputError, match="more than 2 such entries"):
        fetch()
    assert not any(path.endswith(".cif") for path in server.asked)
