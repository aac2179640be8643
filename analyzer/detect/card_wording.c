/* What a failure is told of the memory that was not in the program's blocks. */
#include "detect/diagnosis.h"
#include "known/apis.h"
#include "text/units.h"

enum {
    MOST_NAMED_TENANTS = 5,
};

/* Returns the one of `functions` that suits the API which the site used. */
static char *function_for(struct analysis *analysis, const char *functions, uint32_t stack, const char *call)
{
    return paired_free_function(functions, call, symbols_of(analysis->symbols, stack));
}

static char *destroyer_of(struct analysis *analysis, const struct site *site)
{
    return function_for(analysis, analysis->job->kinds[site->kind].free_function, site->stack,
                        job_call(analysis->job, site->call)->name);
}

/* Returns whether the site's objects pile up. Their finding is then the cause of this one. */
static bool blame_if_leaking(struct analysis *analysis, struct finding *finding, const struct site *site)
{
    const struct growth *growth = g_hash_table_lookup(analysis_growths(analysis)->by_site, site);

    if (!growth || growth->shape != GROWS_UNFREED)
        return false;
    finding->cause_stack = growth_main_path(growth)->stack;
    return true;
}

/* Objects are no blocks, so the finding's holders lack them. Those stay in order, largest first. */
static void add_as_holder(struct analysis *analysis, struct finding *finding, const struct site *site,
                          uint64_t bytes)
{
    struct related holder = {
        .role = "holder", .bytes = bytes, .stack = symbols_canonical(analysis->symbols, site->stack)};
    guint position = 0;

    FOR_EACH_VALUE (const struct related, related, finding->related) {
        if (strcmp(related->role, holder.role) == 0 && related->bytes < bytes)
            break;
        position++;
    }
    g_array_insert_val(finding->related, position, holder);
}

void tell_of_address_space(struct analysis *analysis, struct finding *finding, const struct load *load)
{
    const struct driver_objects *held = &load->reservations;

    if (!held->site) {
        finding_advise(finding, "Address space ran out, not memory. Reserve less, and check `ulimit -v`.");
        return;
    }
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, held->site->stack);
    g_autofree char *destroyer = destroyer_of(analysis, held->site);
    finding_advise(finding,
                   "Address space ran out, not memory: %s from %s took about %s. Reserve less for each, or "
                   "give them back with %s.",
                   COUNT_TEXT(held->count, "reservation"), place, SIZE_TEXT(held->bytes), destroyer);
    finding_detail(finding, (struct detail){.key = "address_space_bytes", .number = held->bytes});
}

/* A driver can put off paying for an object until its first use, and the object then seems to cost nothing.
 */
static void name_likeliest_objects(struct analysis *analysis, struct finding *finding, uint32_t device)
{
    const struct site *most = NULL;

    FOR_EACH (struct growth, growth, analysis_growths(analysis)->all) {
        const struct site *site = growth_main_path(growth)->site;
        if (site_has(site, TRAIT_COSTLY) && site->device == device && growth->shape == GROWS_UNFREED &&
            (!most || site->live_count > most->live_count))
            most = site;
    }
    if (!most || !blame_if_leaking(analysis, finding, most))
        return;
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, most->stack);
    finding_advise(finding, "The likeliest reason is the %s that piled up at %s.",
                   COUNT_TEXT(most->live_count, analysis->job->kinds[most->kind].noun), place);
}

void tell_of_driver(struct analysis *analysis, struct finding *finding, const struct load *load)
{
    const struct driver_objects *objects = &load->card.costliest;

    /* Objects that hold little of it are not worth the user's time. */
    if (!objects->site || load->card.in_objects < load->card.driver / 4) {
        finding_advise(finding,
                       "The driver is to blame: it held about %s of its own, for contexts, code, the local "
                       "memory of kernels and the rounding of blocks.",
                       SIZE_TEXT(load->card.driver));
        name_likeliest_objects(analysis, finding, load->device);
        return;
    }
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, objects->site->stack);
    g_autofree char *destroyer = destroyer_of(analysis, objects->site);
    const struct set_up *set_up = set_up_in(symbols_of(analysis->symbols, objects->site->stack));

    blame_if_leaking(analysis, finding, objects->site);
    add_as_holder(analysis, finding, objects->site, objects->bytes);
    if (set_up) {
        finding_advise(
            finding,
            "The driver's objects are to blame: it held about %s for the %ss from %s. Give each back with %s "
            "once it is no longer needed.",
            SIZE_TEXT(objects->bytes), set_up->noun, place, set_up->destroy);
        return;
    }
    finding_advise(finding,
                   "The driver's objects are to blame: %s from %s held about %s. Give each back with %s once "
                   "it is no longer needed.",
                   COUNT_TEXT(objects->count, analysis->job->kinds[objects->site->kind].noun), place,
                   SIZE_TEXT(objects->bytes), destroyer);
}

static void tell_of_hoard(struct analysis *analysis, struct finding *finding, const struct load *load)
{
    const struct driver_pool *pool = &load->driver_pool;
    bool has_threshold = pool->threshold && pool->threshold_stack;
    uint32_t stack = has_threshold ? pool->threshold_stack : pool->first_stack;
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, stack);
    g_autofree char *trimmer =
        function_for(analysis, job_call(analysis->job, pool->trimmer)->name, stack, "");
    g_autoptr(GString) sentence = g_string_new("");

    g_string_printf(sentence, "The driver's pool \"%s\" is to blame: it kept %s that the program had freed",
                    pool->name, SIZE_TEXT(pool->idle));
    if (load->card.idle_in_driver > pool->idle)
        g_string_append_printf(sentence, ", and others like it kept %s",
                               SIZE_TEXT(load->card.idle_in_driver - pool->idle));
    g_string_append_printf(sentence, ". Call %s before large requests from outside it", trimmer);
    if (has_threshold)
        g_string_append_printf(sentence, ", or lower the release threshold that was set at %s", place);
    else
        g_string_append_printf(sentence, ". Its first block came from %s", place);
    finding_advise(finding, "%s.", sentence->str);
}

void tell_of_driver_pool(struct analysis *analysis, struct finding *finding, const struct load *load)
{
    const struct site *maker = load->driver_pool.maker;

    finding_detail(finding, (struct detail){.key = "idle_bytes", .number = load->card.idle_in_driver});
    if (maker)
        add_as_holder(analysis, finding, maker, load->driver_pool.makers_idle);
    if (!maker || !blame_if_leaking(analysis, finding, maker)) {
        tell_of_hoard(analysis, finding, load);
        return;
    }
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, maker->stack);
    g_autofree char *destroyer = destroyer_of(analysis, maker);
    finding_advise(finding,
                   "The driver's pools are to blame: they kept %s that the program had freed, and %s makes "
                   "ever more of them. Give each back with %s.",
                   SIZE_TEXT(load->card.idle_in_driver), place, destroyer);
}

static void name_tenants(struct finding *finding, const struct load *load)
{
    g_autoptr(GString) list = g_string_new("");

    if (!load->tenants || !load->tenants->len)
        return;
    for (guint i = 0; i < MIN(load->tenants->len, MOST_NAMED_TENANTS); i++) {
        const struct tenant *tenant = &g_array_index(load->tenants, struct tenant, i);
        g_string_append_printf(list, "%spid %u", i ? ", " : "", tenant->pid);
        if (tenant->name)
            g_string_append_printf(list, " (%s)", tenant->name);
        if (tenant->bytes)
            g_string_append_printf(list, " with %s", SIZE_TEXT(tenant->bytes));
    }
    if (load->tenants->len > MOST_NAMED_TENANTS)
        g_string_append_printf(list, " and %u more", load->tenants->len - MOST_NAMED_TENANTS);
    if (load->card.is_listed)
        finding_advise(finding, "Also on the card: %s.", list->str);
    else
        finding_advise(finding, "On the card: %s. In a container this program is among them, by another pid.",
                       list->str);
}

void tell_of_card(struct finding *finding, const struct load *load)
{
    const struct card_split *card = &load->card;
    const char *about = card->is_listed ? "" : "about ";

    if (!card->is_read)
        return;
    finding_detail(finding, (struct detail){.key = "card_used_bytes", .number = card_used(card)});
    finding_detail(finding, (struct detail){.key = "card_blocks_bytes", .number = card->blocks});
    finding_detail(finding, (struct detail){.key = "card_idle_bytes", .number = card->idle});
    finding_detail(finding, (struct detail){.key = "card_driver_bytes", .number = card->driver});
    finding_detail(finding, (struct detail){.key = "card_other_bytes", .number = card->other});
    finding_detail(finding,
                   (struct detail){.key = "card_split", .text = card->is_listed ? "listed" : "estimated"});
    if (card->driver || card->other || card->idle_in_driver)
        finding_advise(finding,
                       "The whole card had %s in use: %s in the program's blocks, %s idle in pools, %s%s for "
                       "the driver itself, and %s%s for %s.",
                       SIZE_TEXT(card_used(card)), SIZE_TEXT(card->blocks), SIZE_TEXT(card->idle),
                       card->driver ? about : "", SIZE_TEXT(card->driver), card->other ? about : "",
                       SIZE_TEXT(card->other), card_other_name(card));
    name_tenants(finding, load);
}
