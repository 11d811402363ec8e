import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { App } from "./app.tsx";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";
import "./styles/frame.css";
import "./styles/data.css";

// Views are in the fragment, because other systems' APIs have the paths that they would want.
createRoot(document.getElementById("root") as HTMLElement).render(
  <Router hook={useHashLocation}>
    <App />
  </Router>,
);
