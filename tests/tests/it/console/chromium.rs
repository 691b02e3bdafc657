//! The console in a real browser. The steps are in `tests/python/console_in_chromium.py`.

use serde_json::json;
use waffo_tests::{Body, Process, joining, python};

use crate::fixtures::{HOUR, bridge_with, chargeback};

const MARKUP: &str = r#"<b>Two</b> notebooks <img src="/planted"><script>document.title = "ran"</script>"#;

#[tokio::test]
#[ignore = "needs Chromium, and Python with Playwright"]
async fn a_person_on_call_finds_a_chargeback_and_resends_by_mouse_and_by_keyboard() {
    let payment = Body::payment("A1").set("/result/merchantOrderId", "order-77");
    let case = chargeback("C1", "A1", "ACTION_REQUIRED");
    let bridge = bridge_with([payment.set("/result/orderDescription", MARKUP), case]).await;
    bridge.create_group("shop", &[], HOUR).await;
    let mut member = bridge.join(joining("shop")).await;
    for _ in 0..2 {
        let delivery = member.next().await;
        member.nack(&delivery, "the ledger is locked");
    }
    member.leave().await;
    let scopes = ["read", "consume", "personal", "resend", "admin"];
    let support = bridge.close().await.grant(json!({ "name": "support", "scopes": scopes })).await;

    let mut script = python("console_in_chromium.py");
    let mut browser =
        Process::spawn(script.arg(format!("http://{}", bridge.admin_addr)).args([&support.token, MARKUP]));
    // Each step prints a line, and so has the whole deadline to itself.
    browser.printed(|line| line == "done").await;
    browser.finish().await.success();

    let audit = support.ask("ListAudit", json!({})).await;
    let resent = [0, 1].map(|index| &audit["records"][index]["action"]);
    assert_eq!(resent, ["resend", "resend"]);
    let mut consumer = support.open("Consume", [json!({ "join": { "group": "shop" } })]).await.unwrap();
    let again = &consumer.gather("deliveries", 1).await[0];
    assert_eq!([&again["attempt"], &again["replayed"]], [&json!(2), &json!(true)]);
}
