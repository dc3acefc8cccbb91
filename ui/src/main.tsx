import "@fontsource-variable/inter";
import "./styles/tokens.css";
import "./styles/base.css";
import "./ui/ui.css";
import "./ui/popups.css";
import "./shell/shell.css";
import { createRoot } from "react-dom/client";
import { listenToWindow } from "./actions/listen";
import { followFolder } from "./history/folder";
import { followChanges } from "./project/follow";
import { start } from "./project/open";
import { App } from "./shell/App";

followChanges();
followFolder();
listenToWindow();
void start();
createRoot(document.getElementById("root") as HTMLElement).render(<App />);
