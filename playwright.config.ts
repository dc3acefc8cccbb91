import { existsSync } from "node:fs";
import { defineConfig } from "@playwright/test";

const CHROMIUM_PATHS = ["/usr/bin/chromium", "/usr/bin/chromium-browser", "/usr/bin/google-chrome"];
const executablePath = process.env.CHROMIUM ?? CHROMIUM_PATHS.find(existsSync);

export default defineConfig({
  testDir: "tests/browser",
  workers: 2,
  timeout: 60_000,
  expect: { timeout: 10_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    viewport: { width: 1280, height: 800 },
    actionTimeout: 15_000,
    screenshot: "only-on-failure",
    permissions: ["clipboard-read", "clipboard-write"],
    ...(executablePath ? { launchOptions: { executablePath } } : { channel: "chrome" }),
  },
});
