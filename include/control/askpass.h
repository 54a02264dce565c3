/*
 * Keeping ssh from sending empty passwords, which can lock an account. BatchMode on its command
 * line does not reach the ssh for a jump host, but the environment does.
 */
#pragma once

/* Have each ssh below this process, which has no terminal, put its questions to this program. */
void askpass_arrange(void);

/* Returns only if ssh did not run this program to ask a question. */
void askpass_answer(int argc, char *const *argv);
