import { heading, stacked } from "../base/layout.js";
import { grantCards } from "../parts/grants.js";

export const permissionsPage = () => stacked(heading("Permissions"), ...grantCards());
