import { expect, it } from "vitest";
import { socketsOf } from "../../runners/backends/engine/sockets.ts";

const BOTH = { DOCKER_HOST: "unix:///a/docker.sock", CONTAINER_HOST: "unix:///a/podman.sock" };

it("looks only at engine.socket where that is set, as a path or a URL", () => {
  expect(socketsOf("docker", "/my/engine.sock", BOTH, 0)).toEqual(["/my/engine.sock"]);
  expect(socketsOf("podman", "unix:///my/engine.sock", BOTH, 1000)).toEqual(["/my/engine.sock"]);
});

it("then takes each engine's own variable, and Docker's for Podman too", () => {
  expect(socketsOf("docker", undefined, BOTH, 0)).toEqual(["/a/docker.sock"]);
  expect(socketsOf("podman", undefined, BOTH, 0)).toEqual(["/a/podman.sock"]);
  expect(socketsOf("podman", undefined, { ...BOTH, CONTAINER_HOST: "" }, 0)).toEqual(["/a/docker.sock"]);
  expect(socketsOf("docker", undefined, { ...BOTH, DOCKER_HOST: "" }, 0)).toEqual(["/var/run/docker.sock"]);
});

it("otherwise tries an ordinary user's own engine before the system's", () => {
  expect(socketsOf("podman", undefined, {}, 0)).toEqual(["/run/podman/podman.sock"]);
  expect(socketsOf("podman", undefined, {}, 7)).toEqual(["/run/user/7/podman/podman.sock", "/run/podman/podman.sock"]);
  expect(socketsOf("docker", undefined, { XDG_RUNTIME_DIR: "/x" }, 7)).toEqual([
    "/x/docker.sock",
    "/var/run/docker.sock",
  ]);
});

it("refuses an engine on another host, and does not repeat its address", () => {
  const remote = () => socketsOf("docker", undefined, { DOCKER_HOST: "ssh://me:secret@example.invalid" }, 0);
  expect(remote).toThrow(/^DOCKER_HOST is not a unix socket.*set engine.socket/);
  expect(remote).not.toThrow(/secret/);
});
