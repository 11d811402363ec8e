# A Jupyter kernel, and on a thread its client, which takes requests on stdin and writes records (see ../records.ts).
import sys

# A file such as random.py in the working folder must not break the kernel. IPython adds the folder back.
sys.path[:] = [folder for folder in sys.path if folder]
import json, os, shutil, tempfile, threading, traceback

MARK = sys.argv.pop().encode()
PIECE, TEXT, CELLS, JSON_BYTES = 4000, 65536, 100_000, 1 << 20
try:
    from ipykernel.kernelapp import IPKernelApp
    from IPython.core.formatters import JSONFormatter
    from jupyter_client.session import Session
    import zmq
except ImportError:
    sys.exit(127)

requests, outputs = os.fdopen(os.dup(0), "rb"), (os.dup(1), os.dup(2))
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def tell(record, fds=outputs[:1]):
    line = json.dumps(record).encode()
    for fd in fds:
        for at in range(0, len(line), PIECE):
            os.write(fd, MARK + (b"+" if at + PIECE < len(line) else b".") + line[at : at + PIECE] + b"\n")


def as_json(value):
    try:
        small = len(value) <= CELLS and len(json.dumps(value, allow_nan=False)) <= JSON_BYTES
        return value if small else None
    except (TypeError, ValueError, RecursionError):
        return None


def as_columns(frame):
    if frame.size > CELLS:
        return None
    plain = frame.astype(object).where(frame.notna(), None)
    columns = {str(name): column.tolist() for name, column in plain.items()}
    return json.loads(json.dumps(columns, default=str), parse_constant=str)


def add_formats(display):
    table = JSONFormatter(parent=display, print_method="_repr_columns_")
    display.formatters["application/vnd.sandplane.columns+json"] = table
    for module in ("pandas", "pandas.core.frame"):
        table.for_type_by_name(module, "DataFrame", as_columns)
    for kind in (dict, list):
        display.formatters["application/json"].for_type(kind, as_json)


class Client:
    """Plain sockets, because jupyter_client's own client patches asyncio for the whole process."""

    def __init__(self, app):
        self.session = Session(key=app.session.key)
        self.shell, self.iopub = map(zmq.Context().socket, (zmq.DEALER, zmq.SUB))
        # Past its high-water mark, a socket would drop output.
        self.iopub.rcvhwm = 0
        self.iopub.subscribe(b"")
        self.shell.connect(f"ipc://{app.ip}-{app.shell_port}")
        self.iopub.connect(f"ipc://{app.ip}-{app.iopub_port}")
        # Nothing is heard until the subscription has arrived.
        while self.send("kernel_info_request", {}) and self.shell.poll() and not self.iopub.poll(50):
            pass

    def send(self, kind, content):
        while self.shell.poll(0):
            self.shell.recv_multipart()
        return self.session.send(self.shell, kind, content)["header"]["msg_id"]

    def receive(self):
        return self.session.recv(self.iopub, mode=0)[1]


def run(client, request):
    options = {"silent": False, "store_history": True, "allow_stdin": False, "stop_on_error": False}
    sent = client.send("execute_request", {"code": request["code"], **options})
    while True:
        message = client.receive()
        kind, content = message["msg_type"], message["content"]
        ours = message["parent_header"].get("msg_id") == sent
        if kind == "stream":
            for at in range(0, len(content["text"]), TEXT):
                tell({"type": content["name"], "text": content["text"][at : at + TEXT]})
        elif kind in ("execute_result", "display_data", "update_display_data"):
            tell({"type": "result", "main": kind == "execute_result", "data": content["data"]})
        elif kind == "error":
            trace = "\n".join(content["traceback"])
            tell({"type": "error", "name": content["ename"], "value": content["evalue"][:TEXT], "traceback": trace[-TEXT:]})
        elif ours and kind == "execute_input":
            tell({"type": "running", "pid": os.getpid()})
        elif ours and content.get("execution_state") == "idle":
            return


def serve(app, folder):
    client = Client(app)
    shutil.rmtree(folder, ignore_errors=True)
    for request in map(json.loads, requests):
        before = {name: os.environ.get(name) for name in request["env"]}
        os.environ.update(request["env"])
        tell({"type": "began"}, outputs)
        run(client, request)
        for name, value in before.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})
        tell({"type": "done", "count": request["count"]}, outputs)


def serve_or_exit(*arguments):
    try:
        serve(*arguments)
    except BaseException:
        os.write(outputs[1], traceback.format_exc().encode())
    os._exit(1)


folder = tempfile.mkdtemp(prefix="kernel")
# A socket's path has room for about 100 bytes.
short = "/proc/self/fd/%d" % os.open(folder, os.O_RDONLY)
app = IPKernelApp.instance(transport="ipc", ip=short + "/socket", connection_file=folder + "/kernel.json")
# What child processes write goes straight to the guest, so none of it can trail the end of a run.
app.capture_fd_output = False
app.initialize(["--HistoryManager.enabled=False", "--InteractiveShell.colors=nocolor"])
sys.stdout.fileno, sys.stderr.fileno = lambda: 1, lambda: 2
add_formats(app.shell.display_formatter)
threading.Thread(target=serve_or_exit, args=(app, folder), daemon=True).start()
app.start()
os._exit(0)
