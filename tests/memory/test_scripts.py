"""Keyword search in scripts without spaces, and in those that attach particles to words."""

# ruff: noqa: RUF001

import unicodedata

import pytest

from genesis_cluster.faculties.memory.keywords import search_terms, terms_of
from tests.memories import Mind, need_embedder, shared_encoder

# Each text with the words that must find it. Each script has a second text, to be told from the first.
TEXTS = {
    "เราเก็บคำสั่งซื้อไว้ในฐานข้อมูลทุกวัน": ["ฐานข้อมูล", "คำสั่งซื้อ"],
    "ทีมงานดื่มน้ำหลังประชุมตอนเช้า": ["ประชุม", "น้ำ"],
    "ພວກເຮົາເກັບຂໍ້ມູນທຸກມື້": ["ຂໍ້ມູນ"],
    "ກອງປະຊຸມເລີ່ມຕອນເຊົ້າ": ["ປະຊຸມ"],
    "យើងរក្សាទុកទិន្នន័យរាល់ថ្ងៃ": ["ទិន្នន័យ"],
    "កិច្ចប្រជុំចាប់ផ្តើមពេលព្រឹក": ["ប្រជុំ"],
    "အချက်အလက်များကိုနေ့တိုင်းသိမ်းသည်": ["အချက်အလက်"],
    "အစည်းအဝေးကိုမနက်မှာစသည်": ["အစည်းအဝေး"],
    "주문은 데이터베이스에 저장하고 Redis를 씁니다": ["데이터베이스", "주문을", "redis"],
    "회의는 집에서 합니다": ["회의", "회의가", "회의에서", "집", unicodedata.normalize("NFD", "회의")],
    "注文はサーバーに保存します": ["サーバー", "ｻｰﾊﾞｰ", "注文"],
    "京都でりんごを買った": ["京都", "りんご"],
    "东京的猫很多": ["猫", "东京"],
    "نحفظ الطلبات بالمكتبةِ": ["مكتبة", "طلبات", "مَكْتَبَتنا"],
    "والاجتماع يبدأ صباحا": ["اجتماع", "إجتماع"],
    "ההזמנות נשמרות בשרתים": ["שרת", "הזמנות"],
    "והפגישה ליד הים": ["פְּגִישָׁה", "ים"],
    "தரவுத்தளத்தில் சேமிக்கிறோம்": ["தரவுத்தளம்"],
    "கூட்டத்திற்கு வாருங்கள்": ["கூட்டம்"],
    "Заказы хранятся на серверах": ["СЕРВЕР"],
    "Встречу перенесли": ["встреча"],
    "Orders are kept in PostgreSQL": ["order"],
}


@pytest.mark.parametrize("with_vectors", [False, True])
def test_a_word_is_found_first_in_any_script(tmp_path, with_vectors):
    mind = Mind(tmp_path)
    need_embedder() if with_vectors else None
    mind.restart(open_encoder=shared_encoder if with_vectors else lambda *_: None)
    mind.import_(*({"text": text} for text in TEXTS))
    wanted = {word: [text] for text, words in TEXTS.items() for word in words}
    assert {word: [hit.text for hit in mind.recall(word).hits[:1]] for word in wanted} == wanted
    if not with_vectors:
        assert mind.ids("รถไฟ") == []
    mind.store.close()


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Резервные копии хранятся в облаке", "красные яблоки"),
        ("ทีมงานประชุมทุกวันจันทร์ที่ห้องสมุด", "แมวกินปลา"),
        ("배포는 금요일에 하지 않습니다", "고양이는 생선을 먹습니다"),
        ("يتم تخزين السجلات لمدة شهر", "القطة تأكل السمك"),
    ],
    ids=["Russian", "Thai", "Korean", "Arabic"],
)
def test_a_few_letters_in_common_are_no_match(mind, text, query):
    mind.add(text)
    assert set(search_terms(text)) & set(search_terms(query, is_query=True))
    assert mind.ids(query) == []


def test_latin_text_is_searched_by_its_stems_alone():
    text = "The café’s parseInvoiceHeader isn't running — 5 µs, nai\u0308ve 🙂"
    assert search_terms(text) == search_terms(text, is_query=True) == terms_of(text)
