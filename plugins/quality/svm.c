// Reading libsvm's text, and predicting a score.
#include "model.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"

static bool take_word(const char **at, const char *word) {
    *at += strspn(*at, BLANKS);
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0 || !strchr(BLANKS "\n", (*at)[length]))
        return false;
    *at += length;
    return true;
}

static bool at_end_of_line(const char **at) {
    *at += strspn(*at, BLANKS);
    return **at == '\n' || !**at;
}

static bool take_number(const char **at, double *out) {
    if (at_end_of_line(at))
        return false;
    char *end;
    *out = strtod(*at, &end);
    bool taken = end != *at && isfinite(*out);
    *at = end;
    return taken;
}

static void next_line(const char **at) {
    *at += strcspn(*at, "\n");
    *at += strspn(*at, BLANKS "\n");
}

static const char *read_header(model *m, const char **at, double *vectors) {
    bool regression = false;
    bool radial = false;
    m->gamma = m->rho = *vectors = NAN;
    for (; !take_word(at, "SV"); next_line(at)) {
        if (!**at)
            return "has no line SV";
        double *number = take_word(at, "gamma")      ? &m->gamma
                         : take_word(at, "rho")      ? &m->rho
                         : take_word(at, "total_sv") ? vectors
                                                     : NULL;
        if (number && (!take_number(at, number) || !at_end_of_line(at)))
            *number = NAN;
        if (take_word(at, "svm_type"))
            regression = take_word(at, "nu_svr") || take_word(at, "epsilon_svr");
        if (take_word(at, "kernel_type"))
            radial = take_word(at, "rbf");
    }
    if (!regression || !radial)
        return "must have svm_type nu_svr and kernel_type rbf";
    if (!(m->gamma >= 0) || isnan(m->rho) || !(*vectors >= 1) || *vectors != floor(*vectors))
        return "lacks a proper gamma, rho or total_sv";
    return NULL;
}

// A weight, and then index:value for each coordinate that is not 0.
static bool read_vector(const char **at, int32_t features, double *vector) {
    if (!take_number(at, &vector[0]))
        return false;
    for (int last = 0; !at_end_of_line(at);) {
        double index;
        if (!take_number(at, &index) || **at != ':')
            return false;
        ++*at;
        if (index <= last || index > features || index != floor(index))
            return false;
        last = (int)index;
        if (!take_number(at, &vector[last]))
            return false;
    }
    return true;
}

static const char *read_text(model *m, const char *at) {
    double vectors;
    const char *wrong = read_header(m, &at, &vectors);
    if (wrong)
        return wrong;
    const char *miscounted = "does not have as many vectors as total_sv says";
    if (vectors > (double)strlen(at) / 2)
        return miscounted;
    m->vector_count = (int64_t)vectors;
    m->vectors = calloc(m->vector_count, (1 + m->count) * sizeof(double));
    if (!m->vectors)
        return "is too large for the memory";
    next_line(&at);
    for (int64_t i = 0; i < m->vector_count; i++, next_line(&at)) {
        if (!*at)
            return miscounted;
        if (!read_vector(&at, m->count, &m->vectors[i * (1 + m->count)]))
            return "has a vector that is not a weight and index:value pairs for its features";
    }
    return *at ? miscounted : NULL;
}

const char *model_read_svm(model *m, const char *text) {
    // The host's locale may write numbers with a comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    const char *wrong = read_text(m, text);
    uselocale(before);
    if (plain)
        freelocale(plain);
    return wrong;
}

void model_free(model *m) {
    free(m->vectors);
    m->vectors = NULL;
}

static double transformed(const score_transform *t, double score) {
    double out = t->polynomial[0] + t->polynomial[1] * score + t->polynomial[2] * score * score;
    if (t->knot_count) {
        // The first and last pieces go on beyond their knots.
        int32_t i = 1;
        while (i + 1 < t->knot_count && out > t->knots[i][0])
            i++;
        const double *from = t->knots[i - 1];
        const double *to = t->knots[i];
        out = from[1] + (out - from[0]) * (to[1] - from[1]) / (to[0] - from[0]);
    }
    if (t->only_raises)
        out = fmax(out, score);
    return t->only_lowers ? fmin(out, score) : out;
}

double model_predict(const model *m, const double *features) {
    double sum = -m->rho;
    for (int64_t i = 0; i < m->vector_count; i++) {
        const double *vector = &m->vectors[i * (1 + m->count)];
        double distance = 0;
        for (int32_t k = 1; k <= m->count; k++) {
            double difference = m->slopes[k] * features[k - 1] + m->intercepts[k] - vector[k];
            distance += difference * difference;
        }
        sum += vector[0] * exp(-m->gamma * distance);
    }
    double score = (sum - m->intercepts[0]) / m->slopes[0];
    if (m->transform.enabled)
        score = transformed(&m->transform, score);
    return fmin(fmax(score, m->lowest), m->highest);
}
