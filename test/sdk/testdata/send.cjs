// Makes one call of each type: node send.cjs segment|rudderstack HOST KEY
const [vendor, host, writeKey] = process.argv.slice(2);

const client =
  vendor === "segment"
    ? new (require("@segment/analytics-node").Analytics)({ writeKey, host })
    : new (require("@rudderstack/rudder-sdk-node"))(writeKey, { dataPlaneUrl: host });

const userId = "u1";
client.identify({ userId, traits: { plan: "pro" } });
client.track({ userId, event: "Bought", properties: { revenue: 9.5 } });
client.page({ userId, name: "Pricing" });
client.screen({ userId, name: "Home" });
client.group({ userId, groupId: "g1" });
client.alias({ userId, previousId: "a1" });
client.flush();
