use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const SHA: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";
const RANDOM: &str = "Zq8vL2mXw4Rt7YbN1cKd5HsJ9gFa3PeU6oTi";

/// `SECRET` marks the place of the secret, in the text itself and in that text as a JSON string.
#[track_caller]
fn assert_hidden(template: &str, secret: &str) {
    let text = template.replace("SECRET", secret);
    let expected = template.replace("SECRET", MARK);
    assert_eq!(redact(&text), expected);
    let escaped = |text: &str| serde_json::to_string(&format!("first\n{text}\nlast")).unwrap();
    assert_eq!(redact(&escaped(&text)), escaped(&expected));
}

#[test]
fn tokens_are_known_by_their_prefix() {
    let prefixes = "sk- sk-ant-api03- sk-proj- ghp_ github_pat_ glpat- xoxb- sk_live_ AIza ya29. npm_ hf_ gsk_";
    for prefix in prefixes.split(' ') {
        for template in ["SECRET", "use SECRET.", "-SECRET", "${KEY:-SECRET}", "\u{1b}[1;32mSECRET", "鍵はSECRETです"]
        {
            assert_hidden(template, &format!("{prefix}{RANDOM}"));
        }
    }
    assert_hidden("id SECRET", &format!("AKIA{}", "Q7".repeat(8)));
    assert_hidden("got SECRET back", &format!("eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"));
}

#[test]
fn values_are_known_by_their_name() {
    let templates = [
        "token=SECRET",
        "export GITHUB_TOKEN=SECRET && make",
        "aws_secret_access_key = SECRET",
        "api_key: SECRET",
        "API key: SECRET",
        r#"{"clientSecret": "SECRET", "id": 4}"#,
        "config['api-key'] = 'SECRET'",
        "apiKey := \"SECRET\"",
        "https://example.com/?access_token=SECRET&page=2",
        "deploy --token SECRET --force",
        "curl -H \"Authorization: Bearer SECRET\" -s",
        "authorization: Basic SECRET",
        "send Bearer SECRET",
        "curl -u admin:SECRET -s",
        "https://SECRET@example.com/repo.git",
        "https://hooks.slack.com/services/SECRET",
    ];
    for template in templates {
        assert_hidden(template, SHA);
        assert_hidden(template, RANDOM);
    }
    assert_hidden("Cookie: SECRET", "sid=abc; theme=dark");
}

#[test]
fn a_random_value_goes_under_a_name_that_may_be_a_secrets() {
    let templates = [
        "SESSION_KEY=SECRET",
        "export REDIS_PASS='SECRET'",
        "ROOT_PWD: SECRET",
        "HASH_SALT = \"SECRET\"",
        "STRIPE_KEY_LIVE=SECRET",
        "GITLAB_PAT=SECRET",
        r#"{"cohereKey": "SECRET"}"#,
        "https://example.com/maps?key=SECRET&zoom=3",
        "serve --jwt-key SECRET",
        "token: SECRET",
    ];
    let secrets = [SHA, RANDOM, "3f2b8c1e-9d4a-4b7e-8a60-5c1d2e7f9a03", "q8Zr+Lw2/kT5vNx0YbH7mA==", "k3x9vq2m7zt1w8rb"];
    for template in templates {
        secrets.iter().for_each(|secret| assert_hidden(template, secret));
    }
    assert_hidden("MAIL_PASS=SECRET", "Kiln7gate");
    assert_hidden("APP_KEY='SECRET'", "x7!kp#9q$lm2@vw0z");
}

/// A random key can look like words by chance.
#[test]
fn of_1000_generated_keys_at_least_995_go() {
    let letters = "abcdefghijklmnopqrstuvwxyz0123456789";
    let both_cases = format!("{letters}ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    let (for_urls, base64) = (format!("{both_cases}-_"), format!("{both_cases}+/"));
    for (alphabet, length) in
        [("0123456789abcdef", 32), (letters, 24), (&both_cases, 32), (&for_urls, 43), (&base64, 43)]
    {
        let mut stream = blake3::Hasher::new().finalize_xof();
        let mut missed = 0;
        for _ in 0..1_000 {
            let mut bytes = vec![0; length];
            stream.fill(&mut bytes);
            let key: String =
                bytes.iter().map(|&byte| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()])).collect();
            missed += usize::from(redact(&format!("CRON_KEY={key}")) != "CRON_KEY=[redacted]");
        }
        assert!(missed <= 5, "{missed} keys of {alphabet} stay");
    }
}

#[test]
fn a_value_that_a_person_chose_still_goes_under_a_sure_name() {
    for template in ["jwt_secret=SECRET", "api_key = 'SECRET'", "SLACK_TOKEN=\"SECRET\"", "password: 'SECRET'"] {
        assert_hidden(template, "blue-kettle-on-the-stove");
    }
    assert_hidden("auth = 'SECRET'", "admin:hunter2");
    assert_hidden("token = 'SECRET'", "hunter22");
    assert_hidden("password = 'SECRET'", "Secret_Pass");
}

#[test]
fn code_that_only_speaks_of_secrets_survives() {
    let texts = [
        r#"emit(token="CLOSE_PAREN", kind=1); expect(token='StringLiteral')"#,
        r#"Client(auth="api-key-header", credentials="service-account")"#,
        r#"{"change_password": "Change it", "forgotPassword": "/help/forgot", "password": "Enter your password"}"#,
        r##"Token: "#d8dee9", STOP_TOKEN = "NO_REPLY", secret = "AGE_KEY_PATH""##,
        "headers: { 'X-API-Key': process.env.E2E_API_KEY }",
        "auth: SandboxMountAuthConfig\npassword: SecretStr",
        "urn:ietf:params:oauth:token-type:saml2",
        r#"STORAGE_KEY = "shop.settings.v2", SORT_KEY=createdAt, FIRST_PASS=true, issue_key: OPS-1041"#,
        r#"translationKey: "checkoutSummaryShippingAddress""#,
        &format!(r#"{{"key": "{RANDOM}", "nextPageToken": "{RANDOM}", "idempotency_key": "{SHA}"}}"#),
        &format!("SIGNING_KEY_ID={RANDOM} PUBLIC_KEY={RANDOM}"),
    ];
    for text in texts {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn passwords_may_be_short_or_plain() {
    assert_hidden("DB_PASSWORD=SECRET", "swordfish");
    assert_hidden("DB_PASSWORD=SECRET", "co(rrect.h&rse");
    assert_hidden("PGPASSWORD=SECRET psql", "swordfish");
    assert_hidden("  password: SECRET", "contraseña");
    assert_hidden("Server=db;Password=SECRET;", "hunter2");
    assert_hidden(r#"password = "SECRET""#, r#"correct \"horse\" battery"#);
    assert_hidden("postgres://app:SECRET@db:5432/app", "p@ss");
}

#[test]
fn passwords_go_from_connection_strings_xml_and_mysqls_flag() {
    for template in ["Server=db;Uid=sa;Pwd=SECRET;", "<password>SECRET</password>", "mysql -u root -pSECRET shop"] {
        assert_hidden(template, "Kiln7gate");
    }
    assert_hidden("<db><api-key>SECRET</api-key></db>", RANDOM);
    let plain =
        "PWD=/srv/shop\nmysql -p shop --port 3306\nssh -p2222 db\n<password>${env.PASS}</password>\n<token> in 1234567";
    assert_eq!(redact(plain), plain);
}

#[test]
fn private_keys_go_even_when_cut_short() {
    let body = format!("\n{RANDOM}\n{RANDOM}");
    assert_hidden("-----BEGIN RSA PRIVATE KEY-----SECRET-----END RSA PRIVATE KEY-----", &format!("{body}\nAb==\n"));
    assert_hidden("-----BEGIN OPENSSH PRIVATE KEY-----SECRET\n(cut short)", &body);
}

#[test]
fn ordinary_text_and_code_survive() {
    let texts = [
        &format!("commit {SHA}"),
        &format!("sha256={SHA} cache_key: {RANDOM}"),
        "token = next_token()",
        "max_tokens=4096 max_token=4096",
        "let token = tokens[0];",
        "token: Token, password: String,",
        "password: string",
        "or2_token: node.or2_token,",
        "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "PASSWORD=os.getenv(\"X\")",
        "connect(password=password, token=self.token)",
        "const apiKey = process.env.API_KEY;",
        "if token == other { Token::Ident }",
        "TOKEN=$GITHUB_TOKEN PASSWORD=${PASSWORD} api_key: <your key>",
        "token: ${{ secrets.TOKEN }}",
        "Authorization: Bearer $TOKEN",
        "Unexpected token: identifier",
        "Wrong password: try again",
        "print(\"password: \" + name + \".\")",
        "credentials: 'include'",
        "private_key: /etc/ssl/server1.key",
        "npm_config_global_prefix_for_this_user sk-learn-compatible-estimators task-0123456789abcdefghij",
        "ssh://git@example.com:22/repo http://localhost:8080/@scope",
        "docker run -u 1000:1000 --password-stdin image",
        "starts_with(\"-----BEGIN PRIVATE KEY-----\")",
    ];
    for text in texts {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn control_characters_do_not_shelter_a_secret() {
    let as_utf16 = |text: &str| text.chars().flat_map(|letter| [letter, '\0']).collect::<String>();
    assert_eq!(redact(&as_utf16("DB_PASSWORD=hunter2x9\nPORT=80")), "DB_PASSWORD=[redacted]\nPORT=80");
    assert_eq!(redact(&as_utf16("PORT=80")), as_utf16("PORT=80"));
}

#[test]
fn near_misses_without_end_finish() {
    for piece in [
        "xeyJ", "\\eyJ", "token=", "eyJ-", "sk-a-", "a://", "-----BEGIN PRIVATE KEY-----", "secret:\"", " -u", "=",
        "[1", "\\", "key=", "PASS=",
    ] {
        assert!(!redact(&piece.repeat(1_000_000 / piece.len())).is_empty());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Default::default() })]
    #[test]
    fn redacting_twice_changes_nothing(
        text in "(token|password|PASSWORD=|cookie|Authorization|Bearer |ghp_|eyJ|a1b2c3d4e5f6|://|-----BEGIN PRIVATE KEY-----| -u |[-=:@ \"'\\\\\n\0.é$(x]){0,24}"
    ) {
        let once = redact(&text);
        prop_assert_eq!(redact(&once), once.as_ref());
    }

    #[test]
    fn passing_on_to_clues_finds_the_secret_that_single_steps_do(
        text in "(token|pwd|PASSWORD|<auth>|</auth>|Bearer |sk-|r8_|AKIA|ASIA|eyJ|Q7Q7Q7Q7Q7Q7Q7Q7|://| -u |%20|\\[1;3|\\\\n|[-=:;@ \"%m.é\\[\\\\]){0,16}"
    ) {
        let text = text.as_bytes();
        let after = |at: usize| at + step(&text[at..]);
        let mut steps = std::iter::successors(Some(0), |&at| (at < text.len()).then(|| after(at)));
        let mut places = std::iter::successors(next_place(text, 0), |&at| next_place(text, after(at)));
        let by_steps = steps.find_map(|at| (at < text.len()).then(|| secret_at(text, at))?);
        prop_assert_eq!(places.find_map(|at| secret_at(text, at)), by_steps);
    }
}
