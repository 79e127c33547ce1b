// A small MCP Apps host, made of the extension's own bridge and the TypeScript SDK's client.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import * as apps from "@modelcontextprotocol/ext-apps/app-bridge";

const ME = { name: "host", version: "1" };

/** The policy that the extension tells a host to apply. */
function policy({ connectDomains = [], resourceDomains = [] } = {}) {
  const assets = resourceDomains.join(" ");
  return (
    `default-src 'none'; script-src 'unsafe-inline' ${assets}; style-src 'unsafe-inline' ${assets}; ` +
    `img-src data: ${assets}; connect-src ${connectDomains.join(" ") || "'none'"}`
  );
}

function makeFrame(csp) {
  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", csp: policy(csp) });
  frame.style = "position: absolute; left: 0; top: 0; width: 100%; height: 150px; border: 0";
  document.body.replaceChildren(frame);
  return frame;
}

/** Call a tool at this page's own origin, and show its view. */
window.show = async (token, name, toolArguments) => {
  const extensions = { "io.modelcontextprotocol/ui": { mimeTypes: [apps.RESOURCE_MIME_TYPE] } };
  const client = new Client(ME, { capabilities: { extensions } });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", location), { requestInit }));
  const tools = new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  const result = await client.callTool({ name, arguments: toolArguments });
  const [page] = (await client.readResource({ uri: apps.getToolUiResourceUri(tools.get(name)) })).contents;

  const frame = makeFrame(page._meta?.ui?.csp);
  const hostContext = { theme: "light", displayMode: "inline", availableDisplayModes: ["inline", "fullscreen"] };
  const bridge = new apps.AppBridge(null, ME, { serverTools: {}, serverResources: {} }, { hostContext });
  bridge.oncalltool = (params) => {
    const tool = tools.get(params.name);
    if (!tool || apps.isToolVisibilityModelOnly(tool)) throw new Error(`A view may not call ${params.name}.`);
    return client.callTool(params);
  };
  bridge.onreadresource = (params) => client.readResource(params);
  bridge.onrequestdisplaymode = ({ mode }) => ({ mode });
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new apps.PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = page.text;
  await initialized;
  await bridge.sendToolInput({ arguments: toolArguments });
  await bridge.sendToolResult(result);
  Object.assign(window, { bridge, tools });
};
