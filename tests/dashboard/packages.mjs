// The dashboard's npm packages, which are installed beside its source.
import { createRequire } from "node:module";

export const dashboard = new URL("../../web/dashboard/", import.meta.url);
export const require = createRequire(dashboard);
