"""A loopback server that answers as the producers' services are described to, with simulated files."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pandas as pd

from cropyield_cli.study.fetch import ADDRESSES
from tests.simulate.station_layouts import power_text, simulate_stations

KEY = "0A1B-SECRET-2C3D"
PRISM_LIMIT = b"You have tried to download the file x.zip more than twice in one day (Pacific local time)."


class Services(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {}
        self.faults = {}
        """By route, the replies to give before the right one: status, body and headers."""
        self.asked = []
        self.nass_rows = pd.DataFrame()
        self.nass_limit = 50_000
        self.cds_jobs = []
        """The requests made to the Climate Data Store."""
        self.cds_zip = None
        """Makes the reply to one."""

    def settings(self):
        """A study's `fetch` section, with no address left to its default."""
        return {"addresses": {it: f"http://127.0.0.1:{self.server_port}/{it}" for it in ADDRESSES}, "pause": 0}

    def gets(self):
        """The routes downloaded since the last call."""
        asked, self.asked = self.asked, []
        return [route for method, route in asked if method == "GET"]

    def answer(self, method, route, query):
        self.asked.append((method, route))
        if method == "GET" and self.faults.get(route):
            return self.faults[route].pop(0)
        if route.startswith("/nass/"):
            status, reply = self._nass(route.split("/")[2], query)
            return status, json.dumps(reply).encode(), {}
        if route == "/nasa-power/temporal/daily/point":
            place = float(query["longitude"][0]), float(query["latitude"][0])
            return 200, power_text(simulate_stations({"": place}, [2001])).encode(), {}
        return (200, self.files[route], {}) if route in self.files else (404, b"<html>Not Found</html>", {})

    def answer_cds(self, route, key, body):
        """The Climate Data Store's jobs, as cdsapi's source expects them."""
        address = f"http://127.0.0.1:{self.server_port}"
        if route.endswith("/messages"):
            return 200, {"messages": []}
        if self.faults.get("cds"):
            return self.faults["cds"].pop(0)
        if key != KEY:
            return 401, {"title": "Authentication failed", "detail": f"no such token: {key}"}
        if route.endswith("/execution"):
            self.cds_jobs.append(json.loads(body)["inputs"])
            return 201, {"links": [{"rel": "monitor", "href": f"{address}/agera5/retrieve/v1/jobs/latest"}]}
        if route.endswith("/results"):
            self.files["/result.zip"] = content = self.cds_zip(self.cds_jobs[-1])
            return 200, {"asset": {"value": {"href": f"{address}/result.zip", "file:size": len(content)}}}
        return 200, {"status": "successful"}

    def _nass(self, call, query):
        if query.pop("key", None) != [KEY]:
            return 401, {"error": ["unauthorized"]}
        rows, wanted = self.nass_rows, query.pop("param", [None])[0]
        for name in query.keys() - {"format"}:
            rows = rows[rows[name].astype(str).isin(query[name])]
        if call == "get_counts":
            return 200, {"count": str(len(rows))}
        if rows.empty:
            return 400, {"error": ["bad request - invalid query"]}
        if call == "get_param_values":
            return 200, {wanted: sorted(set(rows[wanted]))}
        if len(rows) > self.nass_limit:
            return 413, {"error": ["exceeds limit=50000"]}
        return 200, {"data": rows.to_dict("records")}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if url.path.startswith("/agera5/"):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = self.server.answer_cds(url.path, self.headers.get("PRIVATE-TOKEN"), sent)
            body, headers = json.dumps(reply).encode(), {}
        else:
            status, body, headers = self.server.answer(self.command, url.path, parse_qs(url.query))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *arguments):
        pass
