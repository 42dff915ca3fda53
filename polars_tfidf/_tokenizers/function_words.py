"""Function words that the lists of bm25s and stop-words lack, and content words that they have.

The additions are articles, pronouns, determiners, prepositions, conjunctions, auxiliary verbs and
grammatical adverbs. A form that is also a common noun, such as French "or", is not added.
"""

ADDITIONAL_STOP_WORDS = frozendict(
    catalan="""
    això allò al als altra altres aquella aquest aquesta aquestes aquests així ara cap com contra d
    del dels després doncs durant ella em encara érem és et fins ha han has havia havien he hem heu
    hi ho ja l li m mai massa mateix mateixa me més meus meva meves molta moltes n ni no nostra
    nostre pel pels poc pot qual quals res s se segons sempre serà seran seva seves sigui sobre són
    t tampoc tan tant teva tota totes tots tu us vostra vostre
    """,
    chinese="""
    是 我 我们 你们 他们 她们 它 它们 这些 那些 这个 那个 这里 那里 这样 那样 也 都 就 还 又 没有
    不是 吗 呢 吧 啊 把 被 对 将 已经 因为 所以 但是 如果 虽然 而且 或者 以及 什么 怎么
    可以 自己 一个 一些 关于 对于 由于 之 于
    """,
    danish="""
    aldrig allerede altid altså andet andre bag bare begge blandt bør burde derfor disse enten flere
    foran gennem haft heller hen hos hvert ifølge igen igennem imod inden jer jeres kunnet mange
    mens mere mest nok omkring samt sammen siden stadig således end
    """,
    dutch="""
    we wij jij jou jouw jullie hen hun onze mezelf zichzelf elkaar welk welke wanneer waar waarom
    waarin waarbij waardoor waarmee daarom daarna daarin daarmee daarbij hierbij elk elke ieder
    iedere iedereen niemand alle ander beide enkele sommige zulke vele meest minder achter behalve
    binnen boven buiten langs naast per rond sinds tijdens tussen vanaf vanuit via volgens af mee
    toe alsof hoewel nadat noch ofwel terwijl totdat voordat zodat zoals zowel bent hebt hadden
    gehad word werden geworden zullen zult zouden kunt konden moeten moest moesten mag mogen willen
    wilt wilde echter erg even heel nooit ooit nee pas steeds vaak wel zeer zelfs alleen
    """,
    french="""
    a cet cette ceci cela ça celui celle ceux celles ci là elles leurs dont où quoi quel quelle
    quels quelles lequel laquelle lesquels lesquelles auquel auxquels auxquelles duquel chaque
    chacun chacune tout toute tous toutes aucun aucune autre autres mêmes tel telle tels telles
    certains certaines plusieurs quelque quelques quelqu rien si comme car donc ni quand lorsque
    puisque parce quoique tandis afin sans sous vers chez entre contre depuis pendant avant après
    dès selon malgré parmi envers hors jusque jusqu lors durant devant derrière près auprès autour
    via sauf voici voilà plus moins très trop peu beaucoup assez tant autant aussi ainsi alors
    encore déjà toujours jamais souvent parfois puis ensuite enfin ici non oui bien cependant
    toutefois pourtant néanmoins également notamment seulement presque environ plutôt comment
    pourquoi combien être avoir peut peuvent pouvait pouvaient pourra pourront pourrait pourraient
    pu doit doivent devait devaient devra devront devrait devraient dû faut fallait va vont
    """,
    german="""
    ab beim ans aufs seit außer außerhalb innerhalb gegenüber neben trotz wegen statt per pro bevor
    nachdem obwohl falls sowie sowohl weder entweder sodass daher deshalb deswegen dabei dadurch
    dafür dagegen daran darauf daraus darin darüber darum davon danach wer wen wem wessen wann warum
    wobei wodurch deren denen unserer jemand niemand beide beiden viele vielen mehr mehrere seid
    wäre wären sei seien hast habt hätte hätten gehabt wurde wurden worden geworden kannst konnte
    konnten könnten müssen mussten müsste sollen sollten darf dürfen durfte mag möchte möchten schon
    bereits immer nie oft jedoch allerdings sogar eben etwa fast gar ja nein zudem
    """,
    hindi="""
    हम हमें हमारा हमारी हमारे मुझे मेरा मेरी मेरे तुम्हें तुम्हारी तुम्हारे आपका आपकी आपके आपको उसका उसकी
    उसने उन्होंने इसने इनके इनकी क्या क्यों कैसे कब कहाँ क्योंकि अगर तथा अथवा परंतु किंतु इसलिए बिना
    थीं हूँ हूं होगा होगी होंगे रही गई गए सकती चाहिए वाला वाली अब ऐसा ऐसी हर सब वो
    """,
    indonesian="""
    di ke dan atau tetapi namun pada untuk oleh kepada karena bahwa adalah ialah yaitu yakni akan
    sedang masih juga saya aku kamu anda engkau beliau mereka tersebut sebuah para tentang tanpa
    sejak hingga sampai ketika setelah sebelum sebagai secara serta maka lebih paling dapat harus
    """,
    italian="""
    essere avere esso essa essi esse egli ella me te sé ce ve ciò quel quei quegli quali ogni ognuno
    qualche qualcuno qualcosa alcuni alcune nessuno nessuna niente nulla altro altra altri altre
    tutta tutte stesso stessa stessi stesse tale tali fra senza sopra sotto dopo durante verso
    presso oltre tramite fino circa però quindi dunque oppure né mentre quando poiché benché sebbene
    cioè infatti invece inoltre tuttavia già ancora sempre mai molto molta molti molte poco troppo
    tanto meno così poi qui qua lì là sì pure può possono potrebbe deve devono dovrebbe viene
    vengono
    """,
    japanese="""
    を へ や か ね よ な だ た て ば ので のに けど ながら など だけ しか ほど また および または
    そして ただし ます ました ません でした である ある いる する した して ない なる れる られる
    こと もの ため よう これら それら という について として による
    """,
    norwegian="""
    aldri allerede alltid alt altså andre annen annet bak blant bør burde derfor dem dine dit enten
    flere foran gjennom ham hatt heller hos hvert hvilket ifølge igjen innen jo mens mer mest mye må
    måtte nei nok omkring rundt samt sammen under
    """,
    portuguese="""
    uns umas deste desta destes destas desse dessa desses dessas daquele daquela daqueles daquelas
    disto disso daquilo neste nesta nestes nestas nesse nessa nesses nessas naquele naquela nisto
    nisso dum duma nuns numas mim ti si lo la los las vós comigo connosco conosco cujo cuja cujos
    cujas quais quanto quanta quantos quantas onde todo toda todos todas tudo nada algo alguém
    ninguém algum alguma alguns algumas nenhum nenhuma outro outra outros outras mesma mesmos mesmas
    cada qualquer quaisquer tal tais ambos vários várias muita muitos muitas pouco pouca poucos
    poucas tanto tão menos sobre sob contra desde após antes durante perante através além dentro
    cerca porque porquê pois porém contudo todavia portanto embora enquanto apesar então assim ainda
    apenas sempre nunca agora aqui ali aí lá cá sim quase talvez bem aliás ter têm tido tendo sido
    sendo serem terem estando havia pode podem podia poderá poderão poderia deve devem deverá vai
    vão vou vamos ia
    """,
    russian="""
    это эта этих этим этими этому те тех тем ту та оно её ещё всё весь вся всем всеми нам нами вами
    ими ею нём нем нему ними мной тебе тобой собой мое моё мои твой наш наша наше наши ваш ваша ваше
    ваши свой своя свое своё свои своего своей своих своим который которая которое которые которого
    которой котором которому которую которых которым которыми какие какое такая такое такие таких
    каждый сама само сами кого кому чей обо ко среди около вокруг против кроме вместо ради
    также либо однако поэтому хотя пока почему откуда буду будем будут будете могут очень менее лишь
    """,
    spanish="""
    unas aquel aquella aquello aquellos aquellas algún alguna alguno alguien nadie ningún ninguna
    ninguno cada cualquier toda todas mucha muchas poca pocos pocas mismo misma mismos mismas tal
    tales ambos varios varias cuyo cuya cuyos cuyas cuales cuál quién cómo cuándo dónde cuánto usted
    ustedes hacia según tras mediante después dentro si sino aunque pues mientras así aún aun además
    entonces luego siempre nunca aquí allí ahí ahora tan menos casi sólo solo tampoco ser sido
    siendo haber tener puede pueden podría podrá debe deben va van
    """,
    swedish="""
    aldrig alltid alltså andra annan annat bara bland bakom båda både bör borde dessutom dock därför
    eftersom endast enligt fast flera framför före genom haft hos ifrån igen in inga inget innan ja
    kommer kring kunna kunnat medan mer mest måste många nej ner nog också redan samt sen sitt ska
    skall ur via vill ville även ännu
    """,
    turkish="""
    bir birçok biraz birisi birbiri bütün başka aynı tümünü öyle orada şurada sana bizden onunla
    bununla kendine kendileri neler niçin kaç önce sonra boyunca karşı arasında üzerine üzerinde
    dair hâlâ bile gene ki değildir idi imiş iken olan olarak olup oldu olduğu olduğunu olur olsa
    olmak var yok mıdır midir evet hayır
    """,
)

# Nouns in the lists of those packages: house, class, person, state, sense, use and manner.
CONTENT_WORDS = frozenset(
    {"घर", "वर्ग", "人", "человек", "estado", "estados", "sentido", "sentidos", "ús", "mode"}
)
