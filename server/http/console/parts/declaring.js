import { FieldError, form } from "../base/actions.js";
import { get, hasStatus, request, unlessAbsent } from "../base/api.js";
import { showIf } from "../base/dom.js";
import { hostSelect, input } from "../base/inputs.js";
import { foldedCard } from "../base/layout.js";
import { inHost } from "../base/names.js";
import { mayEver } from "../base/session.js";

/**
 * A form that adds a queue or an exchange, shown only to a user who may add some.
 * @param {{title: string, noun: string, list: string, inputs: Content, bodyOf: (values: Values) => object}} kind
 * @returns {View}
 */
export function declareCard({ title, noun, list, inputs, bodyOf }) {
  const hosts = hostSelect((host) => mayEver(host, "configure"));
  const add = form(
    `Add ${noun}`,
    [input("Name", "name", { required: true }), hosts.element, inputs],
    async (values) => {
      const { vhost, name } = values;
      const body = bodyOf(values);
      if (await unlessAbsent(get([list, vhost, name], { columns: "name" })))
        throw new FieldError("name", `The ${inHost(noun, { vhost, name })} exists already.`);
      await request("PUT", [list, vhost, name], { body }).catch((error) => {
        throw hasStatus(error, 401) ? new FieldError("name", error.message) : error;
      });
      return `Added ${inHost(noun, { vhost, name })}.`;
    },
  );
  const element = foldedCard(title, add);
  element.hidden = true;
  return { element, refresh: async () => showIf(element, hosts.refresh()) };
}
