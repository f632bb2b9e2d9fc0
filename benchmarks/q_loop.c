/* Flat Q-learning on a deterministic table, as plainly as C can do it. The yardstick for the learners. */
#include <stdint.h>

static inline double uniform(uint64_t *stream) {
    *stream ^= *stream << 13;
    *stream ^= *stream >> 7;
    *stream ^= *stream << 17;
    return (*stream >> 11) * 0x1p-53;
}

static inline int greedy(const double *row, int actions) {
    int best = 0;
    for (int action = 1; action < actions; action++)
        if (row[action] > row[best]) best = action;
    return best;
}

void q_loop(double *q, const int32_t *next, const double *reward, const uint8_t *terminated, int actions,
            const int32_t *starts, int start_count, int64_t steps, int time_limit, double alpha, double epsilon,
            double gamma) {
    uint64_t stream = 88172645463325252u;
    int state = starts[0], length = 0;
    for (int64_t step = 0; step < steps; step++) {
        int action = uniform(&stream) < epsilon ? (int)(uniform(&stream) * actions)
                                                : greedy(q + state * actions, actions);
        int pair = state * actions + action;
        const double *row = q + next[pair] * actions;
        double onward = terminated[pair] ? 0 : row[greedy(row, actions)];
        q[pair] += alpha * (reward[pair] + gamma * onward - q[pair]);
        state = next[pair];
        if (terminated[pair] || ++length == time_limit) {
            state = starts[(int)(uniform(&stream) * start_count)];
            length = 0;
        }
    }
}
