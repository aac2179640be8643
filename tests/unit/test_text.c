/* Reading and writing what people type and read. */
#include <fnmatch.h>

#include "gate/suppressions.h"
#include "gputrace/in_use.h"
#include "gputrace/size.h"
#include "read/files.h"
#include "text/units.h"
#include "unit.h"

TEST(sizes_as_people_write_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {
        {"0", 0},         {"4096", 4096}, {"512M", 512 << 20}, {"1.5 GiB", 3ULL << 29}, {"2gb", 2ULL << 30},
        {" 3 k\r", 3072}, {"7B", 7},      {".5Ki", 512},       {"1 TB", 1ULL << 40}};
    static const char *const bad[] = {
        "",     "M",     "-1",   "1.5",          "1,5G",   "1e3",
        "2 GG", "1 G B", "0x10", "99999999999P", "1.2.3G", "123456789012345678901234"};
    uint64_t bytes = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_true(parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(parse_size(bad[i], &bytes));
}

TEST(numbers_as_people_read_them)
{
    assert_string_equal(SIZE_TEXT(1023), "1023 B");
    assert_string_equal(SIZE_TEXT(1536), "1.5 KiB");
    assert_string_equal(SIZE_TEXT((1 << 20) - 1), "1 MiB");
    assert_string_equal(SIZE_TEXT(UINT64_MAX), "16 EiB");
    assert_string_equal(DURATION_TEXT(107000000000), "107 s");
    assert_string_equal(DURATION_TEXT(600000000000), "10 min");
    assert_string_equal(COUNT_TEXT(1, "block"), "1 block");
    assert_string_equal(COUNT_TEXT(1234567, "process"), "1,234,567 processes");
}

static void random_word(GRand *random, const char *letters, char *word)
{
    int length = g_rand_int_range(random, 0, 7);

    for (int i = 0; i < length; i++)
        word[i] = letters[g_rand_int_range(random, 0, (int)strlen(letters))];
    word[length] = '\0';
}

TEST(patterns_agree_with_fnmatch)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    char body[8], text[8];

    for (int i = 0; i < 20000; i++) {
        bool at_start = i & 1, at_end = i & 2;
        random_word(random, "ab*", body);
        random_word(random, "ab", text);
        g_autofree char *pattern = g_strconcat(at_start ? "^" : "", body, at_end ? "$" : "", NULL);
        g_autofree char *glob = g_strconcat(at_start ? "" : "*", body, at_end ? "" : "*", NULL);
        assert_int_equal(pattern_matches(pattern, text), fnmatch(glob, text, 0) == 0);
    }
}

TEST(the_index_finds_what_trying_each_pattern_finds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    char word[8];

    for (int i = 0; i < 300; i++) {
        random_word(random, "abc*^$", word);
        g_ptr_array_add(patterns, g_strconcat(i & 1 ? "^" : "", word, i & 2 ? "$" : "", NULL));
    }
    struct pattern_index *index = pattern_index_new(patterns);
    for (int i = 0; i < 1000; i++) {
        bool found[300] = {0};
        random_word(random, "abc^$", word);
        const GArray *positions = pattern_index_find(index, word);
        FOR_EACH_VALUE (guint, position, positions)
            found[*position] = true;
        FOR_EACH (const char, pattern, patterns)
            assert_int_equal(found[pattern_at], pattern_matches(pattern, word));
    }
    pattern_index_free(index);
}

TEST(utf16_agrees_with_iconv)
{
    static const char text[] = "leak:gr\xc3\xb6\xc3\x9f"
                               "e \xf0\x9f\x98\x80\n";
    static const char *const encodings[] = {"UTF-16", "UTF-16LE", "UTF-16BE"};

    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        gsize size;
        g_autofree char *saved = g_convert(text, -1, encodings[i], "UTF-8", NULL, &size, NULL);
        g_autofree char *read = text_from_bytes(saved, size);
        assert_string_equal(read, text);
    }
}

TEST(sibling_names)
{
    assert_true(is_sibling_name("t.bin.p12", "t.bin") && is_sibling_name("t.bin.p12.3", "t.bin"));
    assert_false(is_sibling_name("t.bin", "t.bin") || is_sibling_name("t.bin.p12.ring", "t.bin") ||
                 is_sibling_name("t.bin.packed", "t.bin") || is_sibling_name("t", "t.bin"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_as_people_write_them),
        cmocka_unit_test(numbers_as_people_read_them),
        cmocka_unit_test(patterns_agree_with_fnmatch),
        cmocka_unit_test(the_index_finds_what_trying_each_pattern_finds),
        cmocka_unit_test(utf16_agrees_with_iconv),
        cmocka_unit_test(sibling_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
