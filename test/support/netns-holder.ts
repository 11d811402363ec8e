// Keeps a network namespace alive, and hands its parent sockets that are bound in it.
import { createSocket } from "node:dgram";
import { createServer } from "node:net";

process.on("disconnect", () => process.exit());
process.on("message", ({ id, udp, host, port }) => {
  const socket = udp ? createSocket("udp4").bind(port, host) : createServer().listen(port, host);
  socket.on("error", ({ message }) => process.send({ id, error: message }));
  socket.on("listening", () => process.send({ id }, socket, () => socket.close()));
});
process.send({ id: "ready" });
