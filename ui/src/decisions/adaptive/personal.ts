/** Which properties start unticked. An identifier teaches a model nothing, and contact details don't belong in one. */

const IDENTIFIER =
  /\b(id|uuid|guid|ssn|bsn|iban|passport|token|password)\b|\b(key|identifier|reference)$|^(?!.*\b(of|per)\b).+ (no|nr|number)$/;
const CONTACT =
  /\b(e ?mail|phone|telephone|tel|mobile|fax|address|street|zip|zipcode|postcode|postal|ip|surname|firstname|lastname|username)\b|^((first|last|middle|full|given|family|customer|user|contact|display) )?name$/;
/** `EmailOpens` and `HasPhone` tell about a channel, and hold no address. */
const ABOUT = /^(has|is)\b|\b(count|opens|clicks|calls|visits|sent|rate|score|usage|minutes|days|type|plan)$/;

export function reasonToSkip(reference: string, type: string): "identifier" | "contact detail" | undefined {
  const words = reference
    .replace(/(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})/gu, "$1$3 $2$4")
    .toLowerCase()
    .replace(/[^\p{L}]+/gu, " ")
    .trim();
  if (!["text", "integer"].includes(type) || ABOUT.test(words)) return undefined;
  if (CONTACT.test(words)) return "contact detail";
  return IDENTIFIER.test(words) || /(customer|user|client|account|subject)id$/.test(words) ? "identifier" : undefined;
}
