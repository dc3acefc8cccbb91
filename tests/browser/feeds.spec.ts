import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { box, button, field } from "./fields";
import { expect, test } from "./harness";

const item = (day: number, html: string): string =>
  `<item><guid>post-${day}</guid><pubDate>0${day} Mar 2026 09:00:00 GMT</pubDate><author>Ann</author>` +
  `<description><![CDATA[${html}]]></description></item>`;
const ITEMS = item(2, "<p>The caf&eacute; is <b>open</b></p>") + item(1, "Hello");

test("paste a feed's address, make its class, and see its posts", async ({ designer, page }) => {
  const site = createServer((_, reply) =>
    reply.end(`<rss version="2.0"><channel><title>Shop news</title>${ITEMS}</channel></rss>`),
  ).listen(0, "127.0.0.1");
  await once(site, "listening");
  try {
    const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
    await designer.open([{ type: "data_set", name: "Posts", kind: "feed" }]);
    await designer.row("Posts").click();
    await box(page, "URL").fill(`${origin}/news.rss`);
    await button(page, "Make the class").click();
    await button(page.getByRole("dialog").filter({ hasText: origin }), "Allow").click();
    await expect(field(page, "url").getByRole("status")).toHaveText('Connected to the RSS feed "Shop news".');
    await expect(page.getByRole("row").filter({ hasText: "post-2" })).toContainText("The café is open");
    await designer.expectAccessible();
  } finally {
    site.close();
  }
});
