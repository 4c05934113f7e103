use serde_json::{Value, json};
use throughline_engine::{Address, Engine, Settings, Tenant};
use throughline_server::rpc::Rpc;

use crate::support::{answer, engine, result, rpc};

fn tenants() -> [Value; 6] {
    [
        json!({}),
        json!({"end_user": "ann"}),
        json!({"caller": "shop"}),
        json!({"caller": "shop", "end_user": "ann"}),
        json!({"caller": "shop", "end_user": "bob"}),
        json!({"caller": "bank", "end_user": "ann"}),
    ]
}

fn with(tenant: &Value, mut params: Value) -> Value {
    params.as_object_mut().unwrap().extend(tenant.as_object().unwrap().clone());
    params
}

/// Each tenant has the session `s` and a pin for all their sessions. Both name the tenant's place in the list.
async fn populated() -> Engine {
    let engine = engine();
    let rpc = rpc(engine.clone());
    for (number, tenant) in tenants().iter().enumerate() {
        let text = format!("The locker is L-{number}.");
        let request = json!([{"role": "user", "content": text}]);
        result(&rpc, "ingest", with(tenant, json!({"session": "s", "request": request}))).await;
        result(&rpc, "pin", with(tenant, json!({"text": text, "scope": "user"}))).await;
    }
    engine
}

/// How many sessions and pins each tenant has.
async fn holdings(rpc: &Rpc) -> Vec<[usize; 2]> {
    let count = async |method, tenant| result(rpc, method, tenant).await.as_array().unwrap().len();
    let mut holdings = Vec::new();
    for tenant in tenants() {
        holdings.push([count("sessions", tenant.clone()).await, count("pins", tenant).await]);
    }
    holdings
}

#[tokio::test]
async fn no_method_shows_another_tenants_words() {
    let engine = populated().await;
    assert!(engine.tenants().await.unwrap().contains(&Tenant::caller("shop").with_end_user("ann").unwrap()));
    let rpc = rpc(engine);
    let search = json!({"query": "locker"});
    for (number, tenant) in tenants().iter().enumerate() {
        for (method, params) in [
            ("search", json!({"query": "locker", "scope": "all"})),
            ("read", json!({"session": "s", "reference": 1})),
            ("export", json!({"session": "s"})),
            ("pins", json!({"session": "s"})),
            ("tool", json!({"session": "s", "name": "history_search", "arguments": search, "confined": false})),
        ] {
            let shown = result(&rpc, method, with(tenant, params)).await.to_string();
            let lockers: Vec<_> = (0..tenants().len()).filter(|it| shown.contains(&format!("L-{it}"))).collect();
            assert_eq!(lockers, [number], "{method}: {shown}");
        }
    }
}

#[tokio::test]
async fn no_method_removes_what_another_tenant_has() {
    for (number, tenant) in tenants().iter().enumerate() {
        let rpc = rpc(populated().await);
        for id in 1..=tenants().len() {
            answer(&rpc, "unpin", with(tenant, json!({"id": id}))).await;
        }
        result(&rpc, "forget", with(tenant, json!({"older_than": 0}))).await;
        let mut expected = [[1, 1]; 6];
        expected[number] = [0, 0];
        assert_eq!(holdings(&rpc).await, expected);
    }
}

#[tokio::test]
async fn all_erases_one_end_user_and_never_more() {
    let rpc = rpc(populated().await);
    for params in [
        json!({"all": true}),
        json!({"all": true, "caller": "shop", "end_user": null}),
        json!({"all": true, "caller": "shop", "end_user": " "}),
        json!({"all": true, "caller": "shop", "end_user": "ann", "session": "s"}),
        json!({"all": true, "caller": "shop", "end_user": "ann", "host": "default"}),
    ] {
        assert_eq!(answer(&rpc, "forget", params).await["error"]["kind"], "usage");
    }
    let forgotten = result(&rpc, "forget", json!({"all": true, "caller": "shop", "end_user": "ann"})).await;
    assert_eq!(forgotten, json!([{"host": "default", "session": "s"}]));
    assert_eq!(holdings(&rpc).await, [[1, 1], [1, 1], [1, 1], [0, 0], [1, 1], [1, 1]]);
}

#[tokio::test]
async fn a_caller_cannot_spell_an_end_user() {
    let rpc = rpc(populated().await);
    for caller in ["shop\nann", "\nann"] {
        assert_eq!(answer(&rpc, "sessions", json!({"caller": caller})).await["error"]["kind"], "usage");
    }
}

#[tokio::test]
async fn a_server_that_was_started_for_a_tenant_serves_no_other() {
    let engine = populated().await;
    let shop = Tenant::caller("shop");
    // What a request leaves out is the server's own.
    for (bound, served) in [
        (shop.with_end_user("ann").unwrap(), [Some(3), Some(3), Some(3), Some(3), None, None]),
        (Tenant::default().with_end_user("ann").unwrap(), [Some(1), Some(1), None, None, None, None]),
        (shop, [Some(2), Some(3), Some(2), Some(3), Some(4), None]),
    ] {
        let rpc = Rpc::new(engine.clone(), bound.at(&Address::default()), Settings::default());
        for (tenant, number) in tenants().into_iter().zip(served) {
            let answer = answer(&rpc, "pins", tenant).await;
            match number {
                Some(number) => assert_eq!(answer["result"][0]["text"], format!("The locker is L-{number}.")),
                None => assert_eq!(answer["error"]["kind"], "usage"),
            }
        }
    }
}
