import { EventEmitter, on } from "node:events";
import { apiServerContract } from "./contract.ts";
import { asJson } from "./patches.ts";
import { watch } from "./reads.ts";
import { ApiServer } from "./server.ts";

const server = new ApiServer();

const api = {
  send: async (request) => asJson(server.handle(request)),
  async stream(request) {
    const stream = new EventEmitter();
    const events = on(stream, "event");
    watch(server.etcd, request, (event) => stream.emit("event", event));
    async function* lines() {
      for await (const [event] of events) yield JSON.stringify(event);
    }
    return { status: 200, lines: lines() };
  },
};

apiServerContract(() => api);
