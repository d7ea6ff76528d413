"""The lessons, in the order in which they are taught."""

from ogive.app.learn.lessons import classify, effects, latent, likelihood, loans, lpm, multinomial, sigmoid

LESSONS = {
    module.LESSON.name: module.LESSON
    for module in (lpm, effects, sigmoid, latent, likelihood, multinomial, classify, loans)
}
