import { render } from "preact";
import { stayConnected } from "./api/live";
import { signInFromAddress } from "./api/session";
import { App } from "./app";
import "./styles/index.css";

addEventListener("hashchange", signInFromAddress);
signInFromAddress();
stayConnected();
render(<App />, document.body.appendChild(document.createElement("div")));
