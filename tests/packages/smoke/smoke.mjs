// The least that the installed npm packages must do, on any platform. The release workflow runs it.

import assert from "node:assert/strict";

import { Throughline } from "throughline-ai";

const line = new Throughline({ home: "node-archive" });
const session = line.session("demo");
await session.prepare([{ role: "user", content: "Batch B-4471 was held." }], { window: 128_000 });
assert.match((await session.search("which batch was held")).text, /B-4471/);
await line.close();
