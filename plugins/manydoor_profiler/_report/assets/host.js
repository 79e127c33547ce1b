// The view's side of MCP Apps: JSON-RPC with the host, over `postMessage`.

const METHOD_NOT_FOUND = -32601;
// These requests of a host need only to be acknowledged.
const ACKNOWLEDGED = ["ping", "ui/resource-teardown"];

/** Listen to the host, with a handler for each notification's method. Return the means to talk to it. */
function connectToHost(handlers) {
  const waiting = new Map();
  let lastId = 0;
  const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method } = data;
    if (!method) {
      waiting.get(id)?.(data);
      waiting.delete(id);
    } else if (id === undefined) {
      if (Object.hasOwn(handlers, method)) handlers[method](data.params ?? {});
    } else if (ACKNOWLEDGED.includes(method)) {
      send({ id, result: {} });
    } else {
      send({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
    }
  });

  async function request(method, params) {
    const id = ++lastId;
    const reply = await new Promise((resolve) => {
      waiting.set(id, resolve);
      send({ id, method, params });
    });
    if (reply.error) throw new Error(reply.error.message);
    return reply.result;
  }

  return { request, notify: (method, params = {}) => send({ method, params }) };
}
