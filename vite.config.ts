import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

export default defineConfig({
  root: "ui",
  plugins: [react()],
  clearScreen: false,
  server: { port: 5173, strictPort: true },
  // The CSP allows no data: fonts, and the bundle is read from disk, so its size matters little.
  build: { target: "safari16", assetsInlineLimit: 0, chunkSizeWarningLimit: 2000 },
  test: { include: ["src/**/*.test.{ts,tsx}"] },
});
