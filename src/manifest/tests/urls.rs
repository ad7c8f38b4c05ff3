use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::*;

#[test]
fn a_url_names_the_server_and_decides_tls() {
    let socket = |path: &str| Address::Socket(path.into());
    for (url, user, address, tls) in [
        ("mysql://u@db.example/db", "u", tcp("db.example", 3306), Tls::Verify),
        ("MariaDB://u:@127.0.0.2:3307/db/", "u", tcp("127.0.0.2", 3307), Tls::Off),
        ("mysql://u@LOCALHOST/d%62", "u", tcp("LOCALHOST", 3306), Tls::Off),
        ("mysql://u@localhost.example/db", "u", tcp("localhost.example", 3306), Tls::Verify),
        ("mysql://u@[::1]/db", "u", tcp("::1", 3306), Tls::Off),
        ("mysql://u@[2001:db8::1]:1/db", "u", tcp("2001:db8::1", 1), Tls::Verify),
        ("mysql://u@t#c@h:2883/db", "u@t#c", tcp("h", 2883), Tls::Verify),
        ("mysql://u%40t%23c@h/db", "u@t#c", tcp("h", 3306), Tls::Verify),
        ("mysql://u@/db?socket=/run/my@1.sock", "u", socket("/run/my@1.sock"), Tls::Off),
        ("mysql://u@localhost/db?socket=%2Fa%20b", "u", socket("/a b"), Tls::Off),
    ] {
        let target = Project::with_url(url).job().target;
        assert_eq!((target.user.as_str(), target.address, target.tls), (user, address, tls));
        assert_eq!((target.database.as_str(), target.password.is_none()), ("db", true));
    }
    let with_ca = Project::with_url("mysql://u@localhost/db").set("target.tls_ca=ca.pem");
    assert_eq!(with_ca.job().target.tls, Tls::Verify);
    assert_eq!(Project::minimal("target.tls = 'preferred'").job().target.tls, Tls::Preferred);
}

#[test]
fn any_password_survives_the_url() {
    for password in
        ["p@ss", "a/b", "a#b", "a:b", "100%", "%zz", "5%10", "a?b=c&d", "@/#:%40", "ü ${X}"]
    {
        let encoded = utf8_percent_encode(password, NON_ALPHANUMERIC);
        for project in [
            Project::with_url("mysql://u@t#c:${PW}@h/db").var(&format!("PW={password}")),
            Project::with_url("${URL}").var(&format!("URL=mysql://u@t#c:{password}@h/db\n")),
            Project::with_url("${URL}").var(&format!("URL=mysql://u%40t%23c:{encoded}@h/db")),
        ] {
            let target = project.job().target;
            assert_eq!(project.password(), password);
            assert_eq!((target.user.as_str(), target.address), ("u@t#c", tcp("h", 3306)));
        }
    }
}

#[test]
fn a_variable_for_one_part_is_taken_as_it_is() {
    for password in ["a%40b", "a@b/c?socket=/d"] {
        let project = Project::with_url("mysql://${U}%40t:${PW}@h/db")
            .var("U=c:u")
            .var(&format!("PW={password}"));
        assert_eq!(
            (project.job().target.user, project.password()),
            ("c:u@t".into(), password.into())
        );
    }
}

#[test]
fn a_bad_url_is_explained_and_never_repeated() {
    for (url, words) in [
        ("oracle://u:hunter2@h/db", "must start with"),
        ("u:hunter2@h/db", "must start with"),
        ("hunter2", "must start with"),
        ("mysql://u:hunter2/db", "no user"),
        ("mysql://u:hunter2@h", "no database"),
        ("mysql://u:hunter2@/db", "no host"),
        ("mysql://u@h:hunter2/db", "port"),
        ("mysql://u:hunter2@h:65536/db", "port"),
        ("mysql://u:hunter2@::1/db", "bracketed"),
        ("mysql://u@h/db/hunter2", "more than a database"),
        ("mysql://u@h/db?password=hunter2", "unknown parameter"),
        ("mysql://u@/db?socket=/s&hunter2", "unknown parameter"),
        ("mysql://u:hunter2@h/db?ssl-mode=REQUIRED", "`target.tls`"),
        ("mysql://u:hunter2@h/db?socket=/s", "both"),
    ] {
        for project in [
            Project::with_url(url),
            Project::with_url("${URL}").var(&format!("URL={url}")),
            Project::minimal("").set(&format!("target.url={url}")),
        ] {
            let drawing = drawn(&project.load().unwrap_err());
            assert!(drawing.contains(words) && !drawing.contains("hunter2"), "{drawing}");
        }
    }
}

#[test]
fn check_judges_as_much_of_a_url_as_it_can_see() {
    for url in [
        "${URL}",
        "${SCHEME}://u@h/db",
        "mysql://${REST}",
        "mysql://u@${SERVER}",
        "${SERVER}/db",
        "mysql://u:${PW}@${HOST}:${PORT}/${DB}",
        "mysql://u@[${IP}]/db",
        "mysql://u@${HOST}/db?socket=${SOCKET}",
        "mysql://u@h/db?${QUERY}",
    ] {
        assert!(Project::with_url(url).check().expect(url).is_empty(), "{url}");
    }
    for url in ["oracle://${REST}", "mysql://u:${PW}@h", "mysql://u@${HOST}/db?a=b"] {
        assert!(Project::with_url(url).check().is_err(), "{url}");
    }
}
