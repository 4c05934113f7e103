//! What an operator and a client see of a running proxy.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    time::Duration,
};

use serde_json::Value;

use crate::{
    home::{Backend, eventually},
    service::{SHOP, SHOP_EU, Service, user},
};

#[test]
fn tokens_change_without_a_restart() {
    let home = Backend::Sqlite.home();
    let service = Service::with_tokens(&home, &[]);
    let status = |token| service.tell(&[("x-throughline-token", token)], "s", "s", 1).status;
    assert_eq!((status("shop-token"), status("next")), (200, 401));

    home.write("tokens", "\u{feff}shop=next\r\n");
    assert!(Command::new("/bin/sh").args(["-c", "kill -HUP $0", &service.process()]).status().unwrap().success());
    eventually("the new token's turn", || status("next") == 200);
    assert_eq!(status("shop-token"), 401);

    home.write("tokens", "s3cret-without-a-caller");
    eventually("a warning", || service.log().contains("the earlier access tokens still hold"));
    assert!(status("next") == 200 && !service.log().contains("s3cret"));

    home.write("tokens", "# all revoked\n");
    eventually("the last token's end", || status("next") == 401);
    assert_eq!(service.tell(&[], "s", "s", 1).status, 401);
}

#[test]
fn an_end_user_who_is_not_named_clearly_is_refused() {
    let home = Backend::Sqlite.home();
    let service = Service::with_tokens(&home, &[]);
    let long = "x".repeat(201);
    for headers in [&[SHOP, user("")][..], &[SHOP, user("a"), user("b")], &[SHOP, user(&long)], &[SHOP, user("a\tb")]] {
        assert_eq!(service.tell(headers, "s", "s", 1).status, 400, "{headers:?}");
    }
    assert_eq!(service.tell(&[user("a")], "s", "s", 1).status, 401);
    assert_eq!(home.run(&["sessions", "--all-callers", "--json"]), "[]\n");
}

#[test]
fn replies_and_json_logs_say_what_was_compacted_and_for_whom() {
    let home = Backend::Sqlite.home();
    let service = Service::with_tokens(&home, &["--log-format", "json", "--log", "debug"]);
    let replies = [2, 40, 41].map(|turns| service.tell(&[SHOP, user("a \"b\"")], "s", "s", turns).headers);
    assert_eq!(replies.each_ref().map(|headers| &headers["x-throughline-compacted"]), ["no", "now", "earlier"]);
    let tokens = |name: &str| replies[1][name].to_str().unwrap().parse::<usize>().unwrap();
    assert!(tokens("x-throughline-tokens-after") < tokens("x-throughline-tokens-before"));
    assert_eq!(service.send(&[SHOP_EU], &[]).headers["x-throughline-compacted"], "no");

    let lines: Vec<Value> = service.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let compaction = lines.iter().find(|line| line["message"].as_str().unwrap().contains("compacted, as")).unwrap();
    assert_eq!([&compaction["span"]["caller"], &compaction["span"]["end_user"]], ["shop", "a \"b\""]);
    assert!(!service.log().contains("shop-token"));
}

#[test]
fn a_half_sent_request_times_out() {
    let home = Backend::Sqlite.home();
    let service = Service::start(&home, &["--read-timeout", "0.5"]);
    let answer_to = |half: &str| {
        let mut connection = TcpStream::connect(&service.address).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        connection.write_all(half.as_bytes()).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        answer
    };
    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: 100\r\n";
    assert_eq!((answer_to(""), answer_to(head)), (String::new(), String::new()));
    assert!(answer_to(&format!("{head}\r\n{{\"messages\"")).starts_with("HTTP/1.1 408"));
}
