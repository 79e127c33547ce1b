// Stands between a mounted server's view and its host, so that the view meets the names and results it knows.
// It is a convenience and no boundary: the page could reach the host in other ways.
function adaptView({ mount, tool, names, typed }) {
  const host = window.parent;
  if (host === window) return;
  const uriPrefix = `${mount}:`;
  const FENCED = /^[^\n]*\n<(untrusted-\w+)>\n([^]*)\n<\/\1>$/;
  const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
  const unfenced = (item) => (item.text ? { ...item, text: FENCED.exec(item.text)?.[2] ?? item.text } : item);
  /** By the id of each open request, what restores its result. */
  const restorers = new Map();

  function withoutNotice(structure) {
    const entries = Object.entries(structure).filter(([key]) => key !== "_notice");
    return Object.fromEntries(entries.map(([key, value]) => [key.replace(/^_(_+notice)$/, "$1"), value]));
  }

  /** Undo what was done for a model to the result of a tool, which is named as on its server. */
  function toolResult(result, name) {
    const restored = { ...result, content: result.content?.map(unfenced) };
    if (!isObject(result.structuredContent)) return restored;
    const structure = withoutNotice(result.structuredContent);
    // Under a schema, a lone `result` is the server's own.
    const isWrapper = Object.keys(structure).join() === "result" && !typed.includes(name);
    // An object is under `result` only if its text is that of the object alone.
    const wrapsObject = isWrapper && isObject(structure.result) && spells(restored, structure.result);
    restored.structuredContent = wrapsObject ? structure.result : structure;
    const wrapsText = isWrapper && (structure.result === null || typeof structure.result === "string");
    if (wrapsText) delete restored.structuredContent;
    return restored;
  }

  function spells(result, value) {
    try {
      return JSON.stringify(JSON.parse(result.content[0].text)) === JSON.stringify(value);
    } catch {
      return false;
    }
  }

  function resourceResult(result, uri) {
    const restored = (item) => {
      const mimeType = item._meta?.["manydoor/block"]?.mime_type ?? item.mimeType;
      return { ...unfenced(item), uri, mimeType };
    };
    return { ...result, contents: result.contents?.map(restored) };
  }

  /** A name that the page computes is not among `names`, and one that the host gave it has the prefix. */
  function nameHere(name) {
    if (Object.hasOwn(names, name)) return names[name];
    return name.startsWith(`${mount}_`) ? name : `${mount}_${name}`;
  }

  function outgoing(message) {
    const { id, method, params } = message ?? {};
    if (method === "tools/call" && typeof params?.name === "string") {
      restorers.set(id, (result) => toolResult(result, params.name));
      return { ...message, params: { ...params, name: nameHere(params.name) } };
    }
    if (method === "resources/read" && params?.uri) {
      restorers.set(id, (result) => resourceResult(result, params.uri));
      // A link in a result has the prefix already. The server's own scheme may look like it, but ends in "//".
      const hasPrefix = params.uri.startsWith(uriPrefix) && !params.uri.startsWith(uriPrefix + "//");
      return hasPrefix ? message : { ...message, params: { ...params, uri: uriPrefix + params.uri } };
    }
    return message;
  }

  function incoming(message) {
    if (message?.method === "ui/notifications/tool-result") {
      return { ...message, params: toolResult(message.params, tool) };
    }
    const restore = !message?.method && restorers.get(message?.id);
    if (!restore) return message;
    restorers.delete(message.id);
    return message.result ? { ...message, result: restore(message.result) } : message;
  }

  const standIn = { postMessage: (message, ...rest) => host.postMessage(outgoing(message), ...rest) };
  window.parent = standIn;
  // This listener is the first, so the page's own get the changed event.
  function receive(event) {
    if (event.source !== host) return;
    const changed = (value) => ({ value, configurable: true });
    Object.defineProperties(event, { source: changed(standIn), data: changed(incoming(event.data)) });
  }
  addEventListener("message", receive, true);
}
