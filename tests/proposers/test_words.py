from genesis_cluster.core.proposers.words import words_in


def test_names_are_split_at_underscores_and_capitals_in_any_script():
    assert words_in("parseHTTPHeader2 max_size") == {"parse", "http", "header", "max", "size"}
    assert words_in("größeÄndern(имя_файла)") == {"größe", "ändern", "имя", "файла"}
